/* The missing paths that a sandbox's commands could create, and that must not stay if they do. */
#pragma once

#include "daemon/sandbox/plan.h"
#include "src/plan/findings.h"

/* While a cleanup task runs, this belongs to its worker. Otherwise it is the loop's. */
struct forbidden {
    struct strv settings; /* of a tool; moved to the state directory */
    struct strv others;   /* such as a dangling link's target; renamed where they are */
};

/* A moment in the history of the forbidden paths. Take it before asking for a plan. */
uint64_t forbidden_now(void);

/* Adds the paths of `plan`, which was asked for at `since`. False without memory.
 *
 * A setting that the plan found in place is added too, if another sandbox was forbidden it
 * meanwhile. That sandbox may have made it, and can remove it to leave the name free for this one.
 */
bool forbidden_add(struct forbidden *forbidden, const struct plan *plan, uint64_t since);

/* Whether `plan` found each of the paths missing. */
bool forbidden_are_missing(const struct forbidden *forbidden, const struct plan *plan);

/* Moves aside whatever is at one of the paths. Blocks. */
void forbidden_evict(const struct forbidden *forbidden, struct findings *findings);

void forbidden_clear(struct forbidden *forbidden);
