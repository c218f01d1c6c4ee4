/* Taking a socket path for this daemon, against others that start at the same moment. */
#pragma once

#include "src/base/error.h"

#include <sys/stat.h>

enum listener_outcome {
    LISTENER_OPEN,
    LISTENER_TAKEN, /* another daemon has the path */
    LISTENER_FAILED,
};

struct claim {
    char *path, *lock_path;
    int lock, socket;
    struct stat file; /* what `path` named when the socket was bound */
};

/* `claim->path` must be set. Gives a listening socket with mode 0600. */
enum listener_outcome claim_take(struct claim *claim, struct error *err);

/* Whether the paths still lead to this daemon's socket and lock. */
bool claim_is_intact(const struct claim *claim);

/* Makes again whichever of them is missing, unless its directory is gone too or another daemon has
 * the path. If `claim->socket` changes, the caller must close the old one. */
bool claim_mend(struct claim *claim, struct error *err);

/* Leaves the socket and the lock open for the next program that this process becomes. */
bool claim_bequeath(const struct claim *claim);

/* Removes the socket and the lock, where they are still this daemon's. */
void claim_release(struct claim *claim);
