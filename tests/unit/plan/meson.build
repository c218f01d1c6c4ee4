unit_tests += {'seatbelt': [files('test-seatbelt.c', 'sbpl.c'), policy_support]}
unit_tests += {
  'linux-plan': files('test-linux-plan.c', 'sketch.c'),
  'command-plan': files('test-command-plan.c'),
  'suggestions': files('test-suggestions.c'),
  'findings': files('test-findings.c', 'sketch.c'),
}
unit_tests += {'tool-dirs': files('test-tool-dirs.c', 'sketch.c')}
