unit_tests += {'remedy': files('test-remedy.c')}
foreach name : ['cache', 'evict', 'guard', 'journal', 'lookup', 'scan']
  unit_tests += {name: files('test-@0@.c'.format(name), 'tree.c')}
endforeach
if is_linux
  unit_tests += {'filter-linux': files('test-filter-linux.c')}
endif
