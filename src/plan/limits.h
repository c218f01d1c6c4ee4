/* How each limit is enforced on a given host. Pure. */
#pragma once

#include "src/policy/request.h"

#include <jansson.h>

struct limit_host {
    bool is_linux;
    bool namespaces; /* the command runs under bubblewrap */
    bool superuser;
    bool counts_per_sandbox, pid_max; /* as in struct kernel */
    bool cgroup_memory, cgroup_processes;
};

enum limit_way {
    LIMIT_RLIMIT,
    LIMIT_CGROUP,
    LIMIT_PID_MAX,
    LIMIT_HEADROOM, /* an rlimit, set that far above the number of processes already running */
};

/* CPU time and file size are always rlimits. */
struct limit_plan {
    struct limits values;
    enum limit_way memory, processes;
};

/* Fails when one of `limits` cannot be enforced. `default_processes` applies where it can. */
bool limits_plan(const struct limit_host *host, struct limits limits, uint64_t default_processes,
                 struct limit_plan *plan, struct error *err);

/* Tightens an open sandbox's plan for one command, which has no cgroup of its own. */
bool limits_tighten(const struct limit_host *host, struct limits limits, struct limit_plan *plan,
                    struct error *err);

/* The part of the plan that goes into a cgroup. */
struct limits limits_for_cgroup(const struct limit_plan *plan);

/* In the form of a result's `limits`. */
json_t *limits_to_json(const struct limit_plan *plan);
