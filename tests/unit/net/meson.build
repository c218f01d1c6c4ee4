unit_tests += {
  'net-rules': files('test-rules.c'),
  'net-http': files('test-http.c'),
  'net-requests': files('test-requests.c'),
  'net-socks': files('test-socks.c'),
  'net-swap': files('test-swap.c'),
  'net-upstream': files('test-upstream.c'),
}
