core_sources += files('secrets.c')
