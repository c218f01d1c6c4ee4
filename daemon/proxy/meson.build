proxy_sources = files('../loop/control-socket.c', '../loop/event.c', '../loop/outbox.c',
  'main.c', 'settings.c', is_linux ? 'confine-linux.c' : 'confine-darwin.c',
  'channel.c', 'client.c', 'route.c', 'serve-direct.c', 'serve-http.c', 'serve-socks.c',
  is_linux ? 'splice-linux.c' : 'splice-none.c')
proxy_sources += files('inspect.c', 'tls.c', 'trust.c')
