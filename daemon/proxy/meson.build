# With the loop's events, which is all that the proxy needs of the daemon.
proxy_sources = files('../loop/event.c',
  'channel.c', 'client.c', 'dial.c', 'internal.c', 'proxy.c', 'resolver.c', 'route.c',
  'serve-http.c', 'serve-socks.c', 'system.c', is_linux ? 'splice-linux.c' : 'splice-none.c')
