/* Makes a plan's mounts inside a sandbox's mount namespace. Steps that are already in force are
 * skipped, so applying a plan again restores whatever has fallen off. May block. */
#pragma once

#include "src/plan/mounts.h"

enum apply_pass {
    APPLY_FIRST,   /* on what bubblewrap has just built */
    APPLY_AGAIN,   /* for another command, or another plan */
    APPLY_RESTORE, /* under a running command */
};

#define APPLY_WATCHES_MAX 128

/* The inotify watches that tell when a mask is opened. Masks past the limit have none. */
struct apply_watches {
    struct {
        int id;
        uint32_t step; /* its place among the mounts */
    } items[APPLY_WATCHES_MAX];
    size_t count;
};

struct apply_report {
    bool stale;               /* it failed because the host changed after the survey */
    struct tool_set overlays; /* the tools' overlays that the first pass mounted */
    bool no_scratch;          /* some scratch space could not be provided */
    struct apply_watches watches;
};

/* `namespace` is a descriptor of the mount namespace. On failure, nothing may run in it.
 * The masks are watched in `inotify`, unless that is -1. */
bool apply_mounts(int namespace, int inotify, const struct mounts *mounts, enum apply_pass pass,
                  struct apply_report *report, struct error *err);
