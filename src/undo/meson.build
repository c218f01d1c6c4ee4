core_sources += files('contents.c', 'diff.c', 'history.c', 'index.c', 'prune.c', 'read-ahead.c', 'restore.c',
  'revert.c', 'store.c', 'unfinished.c', 'walk.c',
  is_linux ? 'notify-linux.c' : 'notify-portable.c')
