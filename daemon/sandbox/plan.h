/* A plan is one survey's facts, and what follows from them: bubblewrap's arguments and the mounts.
 * It never changes once the loop has handed it out, so workers may read it. */
#pragma once

#include "src/enforce/backend.h"
#include "src/plan/mounts.h"
#include "src/plan/scope.h"
#include "src/survey/survey.h"

struct plan {
    unsigned holds; /* references, counted on the loop */
    struct facts facts;
    enum confinement confinement;
    const char *program;  /* bubblewrap or sandbox-exec; NULL without confinement */
    struct strv argv;     /* with bubblewrap; see plan_seatbelt_argv for Seatbelt */
    struct mounts mounts; /* with bubblewrap */
    /* The facts' paths that are evicted if they appear: tools' settings, and the rest. */
    struct strv missing_settings, missing_others;
    int workspace;      /* an O_PATH descriptor while there are such settings, or -1 */
    struct scope scope; /* for undo */
    uint64_t displaced; /* its plan cache's `displaced` when the survey began */
};

enum plan_purpose {
    PLAN_TO_RUN,     /* fails unless this host can enforce it */
    PLAN_TO_PREDICT, /* the same, but creates and records nothing, so no command may run by it */
    PLAN_TO_SHOW,    /* creates nothing either; for any platform, installed or not */
};

struct plan_input {
    enum plan_purpose purpose;
    enum platform platform; /* for PLAN_TO_SHOW; never PLATFORM_HOST */
    const struct rules *rules;
    struct watch *watch; /* or NULL */
    struct scan *scan;
};

/* Surveys the host and plans the sandbox. Both the plan that runs and the plan that is shown come
 * from here. Blocks, so call it on a worker. Returns one reference, or NULL with `err`. */
struct plan *plan_make(const struct plan_input *input, struct error *err);

/* Appends the command line of a Seatbelt plan. It is not kept in the plan, because the profile
 * names a temporary directory and a proxy port that each sandbox gets anew. */
bool plan_seatbelt_argv(const struct plan *plan, const struct rules *rules, const char *temp_dir,
                        uint16_t proxy_port, struct strv *argv, struct error *err);

/* Where the workspace is now, allocated. NULL if the plan does not follow it through a rename. */
char *plan_find_workspace(const struct plan *plan);

static inline bool plan_has_mounts(const struct plan *plan)
{
    return plan->confinement == CONFINEMENT_BUBBLEWRAP;
}

/* Whether a sandbox that was built for `a` is the one that would be built for `b`. */
bool plan_same_sandbox(const struct plan *a, const struct plan *b);

/* Whether both open the same paths, so that applying `b`'s mounts brings `a`'s sandbox up to date.
 */
bool plan_same_grants(const struct plan *a, const struct plan *b);

/* Whether a submodule that was read-only for being empty no longer is. A sandbox cannot follow
 * that: to take the mount off would leave the new `.git` open for a moment. */
bool plan_reopens_submodule(const struct plan *before, const struct plan *after);

/* Adds a reference, and returns `plan`. */
struct plan *plan_hold(struct plan *plan);

/* Drops a reference, if `*plan` is not NULL, and sets it to NULL. */
void plan_release(struct plan **plan);
