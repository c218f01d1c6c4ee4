/* The daemon's socket. Only one daemon listens on a path, and only its own user may connect. */
#pragma once

#include "daemon/rpc/claim.h"
#include "daemon/rpc/hooks.h"

/* Uses the service manager's socket if there is one, else `given`, else the default. */
enum listener_outcome listener_open(const char *given, const struct rpc_hooks *hooks,
                                    struct error *err);

const char *listener_path(void);
const char *listener_lock_path(void); /* NULL under a service manager */

/* Stops accepting, but keeps the socket, so that clients queue for a successor. A service manager
 * keeps its own, so that one never counts as held. */
void listener_hold(void);
bool listener_is_held(void);
bool listener_bequeath(void); /* as claim_bequeath */

/* Stops accepting, and lets another daemon have the socket. */
void listener_close(void);
