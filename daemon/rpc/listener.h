/* The daemon's socket. Only one daemon listens on a path, and only its own user may connect. */
#pragma once

#include "daemon/rpc/claim.h"
#include "daemon/rpc/hooks.h"

/* Uses the service manager's socket if there is one, else `given`, else the default. */
enum listener_outcome listener_open(const char *given, const struct rpc_hooks *hooks,
                                    struct error *err);

const char *listener_path(void);
const char *listener_lock_path(void); /* NULL under a service manager */

/* Stops accepting, and lets another daemon have the socket. */
void listener_close(void);
