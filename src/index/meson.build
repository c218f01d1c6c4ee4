core_sources += files('compare.c', 'listing.c', 'tree.c',
  is_linux ? 'notify-linux.c' : 'notify-portable.c')
