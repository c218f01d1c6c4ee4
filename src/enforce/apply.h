/* Makes a plan's mounts inside a sandbox's mount namespace. Steps that are already in force are
 * skipped, so applying a plan again restores whatever has fallen off. May block. */
#pragma once

#include "src/plan/mounts.h"

enum apply_pass {
    APPLY_FIRST,   /* on what bubblewrap has just built */
    APPLY_AGAIN,   /* for another command, or another plan */
    APPLY_RESTORE, /* under a running command */
};

struct apply_report {
    bool stale;      /* it failed because the host changed after the survey */
    struct tool_set overlays; /* the tools' overlays that the first pass mounted */
    bool no_scratch; /* some scratch space could not be provided */
};

/* `namespace` is a descriptor of the mount namespace. On failure, nothing may run in it. */
bool apply_mounts(int namespace, const struct mounts *mounts, enum apply_pass pass,
                  struct apply_report *report, struct error *err);
