/* Leads the connections of clients that ignore the proxy to it. */
#pragma once

#include "daemon/init/linux/broker.h"
#include "src/net/direct.h"

/* The proxy's port on the sandbox's loopback; 0 while there is none. */
void divert_set_proxy(uint16_t port);
bool divert_has_proxy(void);

/* Without a proxy, no name is granted. */
struct direct_answer divert_look_up(const struct endpoint *name);

/* Connects the command's TCP socket to `target` through the proxy. Returns 0 or an errno. */
int divert_connect(const struct intercepted *call, int fd, const struct endpoint *target);

/* Leaves the socket as a failed connect() would: closed, with no error pending. */
void divert_disconnect(int fd);

/* Answers getpeername() with the address that the command dialled, and sets `error` to 0 or an
 * errno. False for any other socket, which is left to the kernel. */
bool divert_peer_name(const struct intercepted *call, int *error);

/* connect() to a port of ours, for a socket of either family. Returns 0 or an errno. */
int divert_to_loopback(int fd, uint16_t port);
uint16_t divert_local_port(int fd);
