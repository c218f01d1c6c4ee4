/* What the whole daemon shares. Workers may read the first part, which never changes. */
#pragma once

#include "src/enforce/backend.h"
#include "src/enforce/cgroup.h"
#include "src/survey/survey.h"

struct server {
    struct backend backend;
    struct cgroups cgroups;
    struct survey_own own;
    char *home;
    const char *shell;
    uint64_t open_files;  /* the limit that the daemon was given, and commands get */
    uint64_t descriptors; /* the limit that it has raised that to */

    struct policy *policy;
    uint64_t generation; /* of the policy */
    uint64_t started_at;
    bool stopping;
    struct {
        uint64_t started, finished, refused, pool_hits, pool_misses;
    } counters;
};

extern struct server server;

static inline const struct policy_daemon *server_limits(void)
{
    return policy_daemon(server.policy);
}

/* How long a request waits for a file system. A box's own, shorter limit gives a better error. */
static inline uint64_t server_patience_ms(void)
{
    return 2 * server_limits()->setup_timeout_ms + 4000;
}

/* Starts the loop's own services: signals, workers and the reaper. */
bool server_start(struct error *err);

/* Ends every job, answers it, and then ends the loop. */
void server_stop(void);

/* Says that work has ended, so that unused memory is given back if no more comes. */
void server_rest(void);
