/* The daemon's socket: one instance for each, and only its own user on it. */
#pragma once

#include "src/base/error.h"

enum listener_outcome { LISTENER_OPEN, LISTENER_TAKEN, LISTENER_FAILED };

/* Uses the service manager's socket if there is one, else `given`, else the default. */
enum listener_outcome listener_open(const char *given, struct error *err);

const char *listener_path(void);
const char *listener_lock_path(void); /* NULL under a service manager */

/* Stops accepting, and lets another daemon have the socket. */
void listener_close(void);
