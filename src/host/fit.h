/* Makes a plan's mounts inside a sandbox's mount namespace. Steps that are already in force are
 * skipped, so applying a plan again restores whatever has fallen off. May block. */
#pragma once

#include "src/plan/mounts.h"

enum fit_pass {
    FIT_FIRST,   /* on what bubblewrap has just built */
    FIT_AGAIN,   /* for another command, or another plan */
    FIT_RESTORE, /* under a running command */
};

struct fit_report {
    bool stale;      /* it failed because the host changed after the survey */
    bool no_scratch; /* some scratch space could not be provided */
};

/* `namespace` is a descriptor of the mount namespace. On failure, nothing may run in it. */
bool fit_apply(int namespace, const struct mounts *mounts, enum fit_pass pass,
               struct fit_report *report, struct error *err);
