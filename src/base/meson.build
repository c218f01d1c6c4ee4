core_sources += files('buf.c', 'error.c', 'fd.c', 'path.c', 'sha256.c', 'strv.c', 'text.c',
  'thread.c', 'units.c')
