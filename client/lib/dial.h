/* Connects to the daemon's socket once, without starting the daemon. */
#pragma once

#include "client/sbx.h"

enum { DIAL_FAILED = -1, DIAL_ABSENT = -2 /* nothing listens */ };

/* A non-blocking connection to a listener of this user, or one of the above with `error` set. */
int dial(const char *path, struct sbx_error *error);
