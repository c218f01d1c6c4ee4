foreach name : ['frame', 'output', 'rpc', 'simd']
  unit_tests += {name: files('test-@0@.c'.format(name), 'sample.c')}
endforeach
