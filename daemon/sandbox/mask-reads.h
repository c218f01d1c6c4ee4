/* Learns which masked files a sandbox's commands open. Each mask is a file of its own, and one
 * inotify instance watches those of all sandboxes, so a command that opens none costs nothing. */
#pragma once

#include "daemon/sandbox/plan.h"
#include "src/base/list.h"
#include "src/enforce/apply.h"

/* Zero it before use. */
struct mask_reads {
    struct link link;
    struct plan *plan; /* whose steps `watches` refers to */
    struct apply_watches watches;
    void (*opened)(struct mask_reads *reads, const struct fact *mask);
};

/* Without inotify, masks still work, but opening one is not reported. */
void mask_reads_start(void);

/* The instance for apply_mounts, or -1. Any thread may call this. */
int mask_reads_descriptor(void);

/* Calls `opened` from now on for the masks that applying `plan` has watched. */
void mask_reads_follow(struct mask_reads *reads, struct plan *plan,
                       const struct apply_watches *watches);
void mask_reads_forget(struct mask_reads *reads);

/* Reports at once what has been opened so far. */
void mask_reads_flush(const struct mask_reads *reads);
