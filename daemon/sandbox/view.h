/* One survey and the plan that follows from it. It never changes, so workers may read it. */
#pragma once

#include "src/enforce/backend.h"
#include "src/plan/mounts.h"
#include "src/survey/survey.h"

struct view {
    unsigned holds; /* counted on the loop */
    struct facts facts;
    enum confinement confinement;
    const char *program;
    struct strv argv;     /* with bubblewrap; a Seatbelt profile differs for each sandbox */
    struct mounts mounts; /* with bubblewrap */
    uint64_t displaced;   /* its site's count when the survey began */
};

static inline bool view_has_mounts(const struct view *view)
{
    return view->confinement == CONFINEMENT_BUBBLEWRAP;
}

/* Blocks. `input->own` is filled in here. */
struct view *view_make(struct survey_input input, struct error *err);

/* Whether a sandbox that was built for `a` is the one that would be built for `b`. */
bool view_same_sandbox(const struct view *a, const struct view *b);

/* Whether it at least opens the same paths, so that new mounts can bring it up to date. */
bool view_same_grants(const struct view *a, const struct view *b);

struct view *view_hold(struct view *view);

/* Sets `*view` to NULL, which it also accepts. */
void view_release(struct view **view);
