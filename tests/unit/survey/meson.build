foreach name : ['cache', 'lookup', 'scan']
  unit_tests += {name: files('test-@0@.c'.format(name)) + tree}
endforeach
