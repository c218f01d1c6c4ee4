unit_tests += {
  'classify': files('test-classify.c', 'safe-cases.c', 'unsafe-cases.c'),
  'classify-differential': files('test-differential.c', 'safe-cases.c'),
}
