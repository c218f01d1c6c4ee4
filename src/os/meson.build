core_sources += files('dirs.c', 'fd.c', 'file.c', 'journal.c', 'reading.c', 'spawn.c', 'thread.c')
if is_linux
  core_sources += files('inotify-linux.c', 'mount-linux.c')
endif
core_sources += files('process.c')
