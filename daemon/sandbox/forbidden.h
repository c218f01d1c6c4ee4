/* The missing paths that a sandbox's commands could create, and that must not stay if they do.
 *
 * A job also takes on the settings that any overlapping job is forbidden. Otherwise one job could
 * create a setting, let a second find it in place, and then remove it, which would leave the second
 * free to create it for good. */
#pragma once

#include "daemon/sandbox/plan.h"
#include "src/base/list.h"
#include "src/plan/findings.h"

/* The loop changes this, never while a cleanup task reads it. Zeroed, it is empty. */
struct forbidden {
    struct link link;
    struct plan *plan;    /* of the latest command, whose paths are forbidden; or NULL */
    struct strv settings; /* and these, from earlier plans and overlapping jobs */
    struct strv others;
};

/* Collects the settings of jobs that end while another waits for its plan. */
struct overlap {
    struct link link;
    struct strv settings;
};

/* Call before asking for the plan, on a zeroed `overlap`. Ending may be repeated. */
void overlap_begin(struct overlap *overlap);
void overlap_end(struct overlap *overlap);

/* Adds the paths of `plan` and of overlapping jobs, and ends `overlap`. False without memory. */
bool forbidden_add(struct forbidden *forbidden, struct plan *plan, struct overlap *overlap);

/* Whether one of the paths may exist. `current` is a plan that is known to hold, or NULL. */
bool forbidden_may_exist(const struct forbidden *forbidden, const struct plan *current);

/* Moves aside whatever is at one of the paths, even if the workspace has been renamed. Blocks. */
void forbidden_evict(const struct forbidden *forbidden, struct findings *findings);

/* Call once no process is left. `untouched` says that none of the paths ever existed. */
void forbidden_clear(struct forbidden *forbidden, bool untouched);
