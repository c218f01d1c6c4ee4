unit_tests += {'remedy': files('test-remedy.c')}
foreach name : ['evict', 'placeholder']
  unit_tests += {name: files('test-@0@.c'.format(name)) + tree}
endforeach
if is_linux
  unit_tests += {'seccomp-linux': files('test-seccomp-linux.c')}
endif
