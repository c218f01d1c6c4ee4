core_sources += files('bwrap.c', 'command.c', 'facts.c', 'findings.c', 'layout.c',
  'limits.c', 'merge.c', 'scope.c', 'mounts.c')

core_sources += files('seatbelt.c', 'seatbelt-patterns.c', 'seatbelt-reads.c', 'seatbelt-writes.c')
core_sources += files('tool-dirs.c')
core_sources += files('copies.c')
core_sources += files('risk.c')
