/* Connects to the daemon's socket once, without starting the daemon. */
#pragma once

#include "client/sbx.h"

#include <sys/types.h>

enum { DIAL_FAILED = -1, DIAL_ABSENT = -2 /* nothing listens */ };

/* A non-blocking connection to a listener of this user, or one of the above with `error` set. */
int dial(const char *path, struct sbx_error *error);

/* The process that opened the socket at the other end, or 0. */
pid_t dial_peer(int fd);

/* The live daemon that holds the lock beside the socket, or 0. A service holds none. */
pid_t dial_lock_holder(const char *path);
