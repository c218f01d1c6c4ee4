core_sources += files('dirs.c', 'file.c', 'journal.c', 'spawn.c')
if is_linux
  core_sources += files('mount-linux.c')
endif
