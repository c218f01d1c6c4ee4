foreach name : ['cache', 'resolve', 'scan']
  unit_tests += {name: files('test-@0@.c'.format(name)) + tree}
endforeach

# These rely on the tree being under /tmp, which a Linux sandbox hides.
if is_linux
  foreach name : ['commits', 'survey', 'trust']
    unit_tests += {name: files('test-@0@.c'.format(name), 'inspect.c', '../policy/support.c') + tree}
  endforeach
endif
