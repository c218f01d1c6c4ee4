core_sources += files('facts.c')

core_sources += files('seatbelt.c', 'seatbelt-patterns.c', 'seatbelt-reads.c', 'seatbelt-writes.c')
