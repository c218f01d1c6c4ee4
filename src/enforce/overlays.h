/* The overlays on the tools' directories. Everything here may block.
 *
 * The kernel does not support two overlays on one upper directory. So each is mounted once, in a
 * mount namespace that holds all those of one workspace's cache, and every sandbox gets a copy of
 * that mount. A lock keeps other daemons off the same directories.
 *
 * An overlay remembers the names that it has looked up, and so misses what the host adds later. It
 * is made to forget them whenever a sandbox's mounts are applied, and whenever a sandbox ends. */
#pragma once

#include "src/plan/mounts.h"

struct overlays;

/* Keeps the plan's overlays mounted for as long as a sandbox may use them. NULL if the plan has
 * none, or their directory cannot be made. */
struct overlays *overlays_hold(const struct mounts *mounts);

/* Drops a hold, if `*overlays` is not NULL, and sets it to NULL. */
void overlays_release(struct overlays **overlays);

/* The rest is for apply-linux.c. */

/* For each row of tool_dirs, a detached copy of its overlay, or -1. */
struct overlay_copies {
    int of[TOOL_DIRS_MAX];
};

/* Makes the plan's overlays forget. With a sandbox's mount `namespace` in place of -1, it also
 * mounts those that are missing, and fills in `copies` for those that can be had. False if an
 * overlay that is mounted could not be made to forget. */
bool overlays_prepare(const struct mounts *mounts, int namespace, struct overlay_copies *copies);

/* Takes a MOUNT_TOOL step inside the sandbox. Does not allocate. */
bool overlays_attach(const struct mount_step *step, const struct overlay_copies *copies);

void overlays_close_copies(struct overlay_copies *copies);
