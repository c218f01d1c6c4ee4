core_sources += files('contents.c', 'diff.c', 'git-index.c', 'history.c', 'ignored.c', 'index.c',
  'prune.c', 'read-ahead.c', 'restore.c', 'revert.c', 'store.c', 'unfinished.c', 'walk.c')
