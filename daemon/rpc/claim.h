/* Taking a socket path for this daemon, against others that start at the same moment. */
#pragma once

#include "src/base/error.h"

enum listener_outcome {
    LISTENER_OPEN,
    LISTENER_TAKEN, /* another daemon has the path */
    LISTENER_FAILED,
};

struct claim {
    char *path, *lock_path;
    int lock, socket;
};

/* `claim->path` must be set. Gives a listening socket with mode 0600. */
enum listener_outcome claim_take(struct claim *claim, struct error *err);

/* Removes the socket and the lock. */
void claim_release(struct claim *claim);
