core_sources += files('add.c', 'cache.c', 'commits.c', 'git.c', 'grants.c', 'hard-links.c',
  'links.c', 'lookup.c', 'outer.c', 'scan.c', 'secrets.c', 'survey.c', 'workspace.c', 'written.c',
  is_linux ? 'watch-linux.c' : 'watch-portable.c')
