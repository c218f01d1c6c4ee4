/* The sandbox's name server, on its own loopback. It asks the proxy, and never another server. */
#pragma once

#include "daemon/init/linux/broker.h"

/* Starts serving UDP, and returns the socket, which the daemon must bind to port 53. Call it before
 * the filter is installed. */
int lookup_start(void);

/* Connects the command's socket to the name server. These return 0 or an errno. */
int lookup_connect_datagrams(const struct intercepted *call, int fd);
int lookup_connect_stream(const struct intercepted *call, int fd);
