core_sources += files('access.c', 'address.c', 'endpoint.c', 'network.c', 'span.c', 'upstream.c')
