unit_tests += {
  'net-rules': files('test-rules.c'),
  'net-http': files('test-http.c'),
  'net-socks': files('test-socks.c'),
  'net-swap': files('test-swap.c'),
  'net-upstream': files('test-upstream.c'),
}
