core_sources += files('dirs.c', 'file.c')
