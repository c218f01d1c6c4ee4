core_sources += files('facts.c')
