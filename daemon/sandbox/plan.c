/* Makes, compares and frees plans. */
#include "daemon/sandbox/plan.h"

#include "daemon/core/host.h"
#include "daemon/loop/worker.h"
#include "src/os/fd.h"
#include "src/os/reading.h"
#include "src/plan/bwrap.h"
#include "src/plan/copies.h"
#include "src/plan/seatbelt.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static bool choose_confinement(const struct plan_input *input, struct plan *plan, struct error *err)
{
    const struct backend *backend = &this_host->backend;
    const enum mode mode = input->rules->mode;
    if (input->purpose != PLAN_TO_SHOW || input->platform == PLATFORM_OTHER ||
        mode == MODE_DANGER_FULL_ACCESS)
        return backend_choose(backend, mode, &plan->confinement, &plan->program, err);
    const bool is_linux = input->platform == PLATFORM_LINUX;
    plan->confinement = is_linux ? CONFINEMENT_BUBBLEWRAP : CONFINEMENT_SEATBELT;
    plan->program = is_linux ? backend_bwrap(backend) : SEATBELT_PROGRAM;
    return true;
}

static bool plan_namespaces(const struct rules *rules, struct plan *plan, struct error *err)
{
    const struct bwrap_input input = {rules, &plan->facts, plan->program,
                                      this_host->own.init_program};
    return bwrap_plan(&input, &plan->argv, err) &&
           mounts_plan(rules, &plan->facts, &plan->mounts, err);
}

/* Seatbelt can deny a name that does not exist, so there only the user can create a setting. */
static bool list_missing(struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < plan->facts.count; i++) {
        const struct fact *fact = &plan->facts.items[i];
        if (fact->evict && fact->origin != ORIGIN_SETTINGS)
            strv_add(&plan->missing_others, fact->path);
        else if (fact->evict && plan_has_mounts(plan))
            strv_add(&plan->missing_settings, fact->path);
    }
#ifdef O_PATH
    if (plan->missing_settings.count > 0 &&
        (plan->workspace = open(plan->facts.workspace, O_PATH | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return error_set(err, ERROR_EXECUTION, "cannot open %s: %s; nothing ran",
                         plan->facts.workspace, strerror(errno));
#endif
    return (!plan->missing_settings.failed && !plan->missing_others.failed) || error_no_memory(err);
}

static bool plan_undo(const struct plan_input *input, struct plan *plan, struct error *err)
{
    return input->purpose == PLAN_TO_SHOW || input->rules->mode != MODE_WORKSPACE_WRITE ||
           scope_plan(&plan->facts, &plan->scope) || error_no_memory(err);
}

char *plan_find_workspace(const struct plan *plan)
{
    return plan->workspace < 0 ? NULL : reading_locate(plan->workspace, plan->facts.workspace);
}

static void free_plan(struct plan *plan)
{
    fd_close(&plan->workspace);
    strv_free(&plan->missing_settings);
    strv_free(&plan->missing_others);
    scope_free(&plan->scope);
    facts_free(&plan->facts);
    strv_free(&plan->argv);
    mounts_free(&plan->mounts);
    free(plan);
}

struct plan *plan_make(const struct plan_input *input, struct error *err)
{
    ASSERT_ON_WORKER();
    struct plan *plan = calloc(1, sizeof(*plan));
    if (!plan) {
        error_no_memory(err);
        return NULL;
    }
    plan->holds = 1;
    plan->workspace = -1;
    if (!choose_confinement(input, plan, err)) {
        free_plan(plan);
        return NULL;
    }
    const struct survey_input survey = {.rules = input->rules,
                                        .own = &this_host->own,
                                        .watch = input->watch,
                                        .scan = input->scan,
                                        .no_mounts = !plan_has_mounts(plan),
                                        .dry = input->purpose != PLAN_TO_RUN};
    if (survey_run(&survey, &plan->facts, err) && list_missing(plan, err) &&
        plan_undo(input, plan, err) &&
        (!plan_has_mounts(plan) || plan_namespaces(input->rules, plan, err))) {
        if (plan->confinement == CONFINEMENT_SEATBELT)
            copies_warn(&plan->facts);
        return plan;
    }
    free_plan(plan);
    return NULL;
}

bool plan_seatbelt_argv(const struct plan *plan, const struct rules *rules, const char *temp_dir,
                        uint16_t proxy_port, struct strv *argv, struct error *err)
{
    assert(plan->confinement == CONFINEMENT_SEATBELT);
    const struct seatbelt_input input = {rules, &plan->facts, this_host->own.init_program, temp_dir,
                                         proxy_port};
    return seatbelt_plan(&input, argv, err);
}

bool plan_same_sandbox(const struct plan *a, const struct plan *b)
{
    return a == b || a->confinement == CONFINEMENT_NONE ||
           (a->displaced == b->displaced && strv_equal(&a->argv, &b->argv) &&
            mounts_equal(&a->mounts, &b->mounts) &&
            facts_agree(&a->facts, &b->facts, FACT_SOCKET, MATCH_FILES));
}

bool plan_same_grants(const struct plan *a, const struct plan *b)
{
    /* A Seatbelt profile cannot be changed, and would go on showing a .env file once edited. */
    return strv_equal(&a->argv, &b->argv) &&
           (plan_has_mounts(a) ||
            facts_agree(&a->facts, &b->facts, FACT_SUBSTITUTE, MATCH_PATHS)) &&
           facts_agree(&a->facts, &b->facts, FACT_SOCKET, MATCH_PATHS);
}

bool plan_reopens_submodule(const struct plan *before, const struct plan *after)
{
    const struct strv *was = &before->facts.empty_submodules;
    for (size_t i = 0; before != after && i < was->count; i++)
        if (!strv_has_sorted(&after->facts.empty_submodules, was->items[i]))
            return true;
    return false;
}

struct plan *plan_hold(struct plan *plan)
{
    ASSERT_ON_LOOP();
    plan->holds++;
    return plan;
}

void plan_release(struct plan **plan)
{
    ASSERT_ON_LOOP();
    struct plan *released = *plan;
    *plan = NULL;
    if (released && --released->holds == 0)
        free_plan(released);
}
