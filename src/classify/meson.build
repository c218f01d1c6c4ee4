core_sources += files('builtins.c', 'classify.c', 'find.c', 'git.c', 'judge.c', 'lexer.c',
  'options.c', 'paths.c', 'programs.c', 'script.c', 'sed.c', 'variables.c')
