core_sources += files('access.c', 'address.c', 'body.c', 'direct.c', 'dns.c',
  'name-files.c', 'endpoint.c', 'http-parse.c',
  'http-write.c', 'network.c', 'socks.c', 'span.c', 'upstream.c')
core_sources += files('request-path.c', 'requests.c')
core_sources += files('echo.c', 'swap.c')
