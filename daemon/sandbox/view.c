#include "daemon/sandbox/view.h"

#include "daemon/server.h"
#include "src/plan/bwrap.h"

static bool plan(const struct rules *rules, struct view *view, struct error *err)
{
    const struct bwrap_input input = {rules, &view->facts, view->program, server.own.init_program};
    return view->confinement != CONFINEMENT_BUBBLEWRAP ||
           (bwrap_plan(&input, &view->argv, err) &&
            mounts_plan(rules, &view->facts, &view->mounts, err));
}

struct view *view_make(struct survey_input input, struct error *err)
{
    struct view *view = calloc(1, sizeof(*view));
    if (!view) {
        error_no_memory(err);
        return NULL;
    }
    view->holds = 1;
    input.own = &server.own;
    if (!backend_choose(&server.backend, input.rules->mode, &view->confinement, &view->program,
                        err) ||
        !survey_run(&input, &view->facts, err) || !plan(input.rules, view, err))
        view_release(&view);
    return view;
}

bool view_same_sandbox(const struct view *a, const struct view *b)
{
    return a == b || a->confinement == CONFINEMENT_NONE ||
           (a->displaced == b->displaced && strv_equal(&a->argv, &b->argv) &&
            mounts_equal(&a->mounts, &b->mounts) &&
            facts_agree(&a->facts, &b->facts, FACT_SOCKET, MATCH_FILES));
}

bool view_same_grants(const struct view *a, const struct view *b)
{
    return strv_equal(&a->argv, &b->argv) &&
           facts_agree(&a->facts, &b->facts, FACT_SOCKET, MATCH_PATHS);
}

struct view *view_hold(struct view *view)
{
    view->holds++;
    return view;
}

void view_release(struct view **view)
{
    struct view *released = *view;
    *view = NULL;
    if (!released || --released->holds > 0)
        return;
    facts_free(&released->facts);
    strv_free(&released->argv);
    mounts_free(&released->mounts);
    free(released);
}
