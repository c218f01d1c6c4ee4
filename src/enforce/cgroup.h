/* Control groups for limits: version 2 where one is delegated to the daemon, or else, for root,
 * which no rlimit binds, version 1's process controller. */
#pragma once

#include "src/base/error.h"
#include "src/policy/request.h"

struct cgroups {
    unsigned version; /* 0 when there are none to use */
    char *root;
    bool memory, processes;
};

/* Finds them, and clears what a dead daemon left. With version 2, moves the daemon to a leaf. */
struct cgroups cgroups_open(void);

/* Opens another `members` of an existing group, or returns -1. */
int cgroup_members(const struct cgroups *cgroups, const char *group);

/* Makes a group with the memory and process limits, and returns its path, allocated. A process
 * joins by writing "0" to `*members`. */
char *cgroup_create(const struct cgroups *cgroups, struct limits limits, int *members,
                    struct error *err);
