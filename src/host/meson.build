core_sources += files('dirs.c', 'file.c')
core_sources += files('remedy.c', 'remedy-host.c')
