policy_support = [files('support.c'), configure_file(output: 'source-dir.h',
  configuration: {'SOURCE_DIR': '"@0@"'.format(meson.project_source_root())})]
foreach name : ['environment', 'params', 'policy-file', 'rules', 'schemas']
  unit_tests += {name: [files('test-@0@.c'.format(name)), policy_support]}
endforeach
unit_tests += {'git-config': files('test-git-config.c') + tree}
unit_tests += {'git-merge': files('test-git-merge.c') + tree}
