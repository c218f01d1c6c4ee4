/* The blocking chores of a sandbox in use, for a worker: guards, mounts and evictions. */
#pragma once

#include "daemon/sandbox/view.h"
#include "src/enforce/apply.h"
#include "src/enforce/placeholder.h"
#include "src/plan/findings.h"

/* What a sandbox keeps between chores. */
struct holdings {
    struct placeholder *guards;
    size_t guard_count;
    struct strv forbidden; /* paths to move aside if they appear */
};

struct upkeep {
    struct holdings *holdings;

    /* Either guards and fits this view, */
    struct view *view;
    int namespace; /* closed afterwards */
    enum apply_pass pass;
    /* or, without one, evicts, and perhaps gives up the guards. */
    bool release;

    bool ok;
    struct apply_report report;
    struct error err;
    struct findings findings;
};

/* Whether the view calls for a guard that is not held. */
bool holdings_lack_guard(const struct holdings *holdings, const struct view *view);

void holdings_add_forbidden(struct holdings *holdings, const struct view *view);

/* The guards must have been given up. */
void holdings_free(struct holdings *holdings);

void upkeep_run(struct upkeep *upkeep);
