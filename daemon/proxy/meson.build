proxy_sources = files('channel.c', 'client.c', 'dial.c', 'proxy.c', 'resolver.c', 'route.c',
  'serve-http.c', 'serve-socks.c', 'system.c', is_linux ? 'splice-linux.c' : 'splice-none.c')
