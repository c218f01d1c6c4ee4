# With all that they need of the daemon, so that tests can link them alone.
network_sources = files('../loop/control-socket.c', '../loop/event.c', '../loop/outbox.c',
  '../loop/reaper.c', '../loop/worker.c',
  'dial.c', 'internal.c', 'opening.c', 'process.c', 'proxy.c', 'resolver.c', 'system.c')
