/* A sandbox's main step. Events only record what has happened and schedule `advance`, which decides
 * what comes next. */
#include "daemon/sandbox/internal.h"

#include "daemon/core/state.h"
#include "daemon/sandbox/auto-prune.h"
#include "daemon/sandbox/network.h"
#include "daemon/sandbox/pool.h"
#include "src/survey/made.h"

#include <stdio.h>
#include <string.h>

static struct link sandboxes;
static size_t count;

static void on_checked(struct plan_waiter *waiter, struct plan *plan, const struct error *err)
{
    struct sandbox_use *use = CONTAINER_OF(waiter, struct sandbox_use, waiter);
    AUTO_BUF struct buf message = {0};
    if (!plan) {
        buf_printf(&message, "protected paths could not be checked after the command: %s",
                   err->text);
        findings_warn(&use->findings, "unprotected", buf_text(&message));
    } else if (plan != use->plan) {
        findings_compare(&use->findings, &use->plan->facts, &plan->facts);
    }
    use_set_state(use, USE_LEFT);
}

/* Whether a command's process may be running in it. */
static bool is_occupied(const struct sandbox *sandbox)
{
    return sandbox->has_background || use_first_in(sandbox, USE_INSIDE);
}

/* Most commands create no forbidden path, and the watch shows that without a worker. */
static bool needs_cleanup(const struct sandbox *sandbox, bool release)
{
    return (release && sandbox->placeholders.count > 0) || git_session_is_open(&sandbox->git) ||
           (forbidden_may_exist(&sandbox->forbidden, NULL) &&
            forbidden_may_exist(&sandbox->forbidden, plan_cache_current(sandbox->cache)));
}

static void advance_leaving(struct sandbox *sandbox, struct sandbox_use *use)
{
    const bool release = !is_occupied(sandbox) && !use_first_in(sandbox, USE_ENTERING);
    if (!sandbox_is_shared(sandbox))
        sandbox_network_close(sandbox);
    if (use->task != USE_TASK_DONE && needs_cleanup(sandbox, release)) {
        LIST_EACH (other, &sandbox->uses, struct sandbox_use, link)
            if (other->state == USE_LEAVING && other->task == USE_TASK_NOT_RUN)
                other->task = USE_TASK_AWAITED;
        sandbox_start_cleanup_task(sandbox, release);
        return;
    }
    if (release && use->task != USE_TASK_DONE)
        forbidden_clear(&sandbox->forbidden, true);
    if (use->admitted && use->plan->confinement != CONFINEMENT_NONE) {
        for (struct sandbox *other = sandbox->first; other;
             other = sandbox_next_generation(other)) {
            other->is_unchecked = other != sandbox && other->has_background;
            deferred_schedule(&other->step);
        }
        use_set_state(use, USE_CHECKING);
        use->waiter.done = on_checked;
        plan_cache_refresh(sandbox->cache, &use->waiter);
    } else {
        use_set_state(use, USE_LEFT);
    }
}

static bool is_entering_or_inside(const struct sandbox_use *use)
{
    switch (use->state) {
    case USE_SURVEYING:
    case USE_ENTERING:
    case USE_INSIDE:
        return true;
    case USE_FAILING:
    case USE_FAILED:
    case USE_LEAVING:
    case USE_CHECKING:
    case USE_LEFT:
        break;
    }
    return false;
}

static void destroy(struct sandbox *sandbox)
{
    assert(!sandbox->supervisor && !sandbox->proxy && list_empty(&sandbox->uses));
    assert(sandbox->task == SANDBOX_TASK_NONE);
    if (sandbox->ended)
        sandbox->ended(sandbox);
    list_remove(&sandbox->in_first);
    deferred_schedule(&sandbox->first->step);
    list_remove(&sandbox->step.link);
    list_remove(&sandbox->link);
    count--;
    plan_cache_unlisten(sandbox->cache, &sandbox->listener);
    plan_cache_release(sandbox->cache);
    plan_release(&sandbox->plan);
    mask_reads_forget(&sandbox->mask_reads);
    placeholders_free(&sandbox->placeholders);
    forbidden_clear(&sandbox->forbidden, true);
    findings_free(&sandbox->idle_findings);
    json_decref(sandbox->tls);
    bundles_release(&sandbox->bundles);
    strv_free(&sandbox->listening);
    json_decref(sandbox->secrets);
    free(sandbox);
    memory_trim_soon();
}

/* Ends the supervisor first, then the uses, and releases the placeholders last: a process that
 * outlived them could create the paths that they hold. */
static void advance_ending(struct sandbox *sandbox)
{
    sandbox_network_close(sandbox);
    LIST_EACH (later, &sandbox->generations, struct sandbox, in_first)
        sandbox_kill(later, &sandbox->fault);
    if (sandbox->supervisor && !sandbox_is_shared(sandbox) && !sandbox->fault.code &&
        !sandbox->has_background) {
        supervisor_retire(sandbox->supervisor);
        sandbox->supervisor = NULL;
    }
    if (sandbox->supervisor) {
        supervisor_close(sandbox->supervisor);
        return;
    }
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link)
        if (is_entering_or_inside(use))
            use_fail(use, &sandbox->fault);
    if (!list_empty(&sandbox->uses) || !list_empty(&sandbox->generations))
        return;
    if (needs_cleanup(sandbox, true))
        sandbox_start_cleanup_task(sandbox, true);
    else
        destroy(sandbox);
}

static void deliver_events(struct sandbox *sandbox)
{
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link) {
        struct error no_memory;
        if (use->state == USE_FAILING) {
            use_set_state(use, USE_FAILED);
            error_no_memory(&no_memory);
            use->events->failed(use, use->error ? use->error : &no_memory);
        } else if (use->state == USE_LEFT) {
            sandbox_abandon(use);
            use->events->left(use);
        }
    }
}

static bool is_spent(const struct sandbox *sandbox)
{
    const bool unused = list_empty(&sandbox->uses) && list_empty(&sandbox->generations);
    switch (sandbox->lifetime) {
    case SANDBOX_KEPT_OPEN:
        break;
    case SANDBOX_ENDS_WITH_LAST_PROCESS:
        return unused && !sandbox->has_background;
    case SANDBOX_ENDS_WITH_LAST_USE:
        return unused;
    }
    return false;
}

/* Its background processes may have made a forbidden path, and it has no use left to notice. */
static bool takes_check(struct sandbox *sandbox)
{
    const bool wanted = sandbox->is_unchecked;
    sandbox->is_unchecked = false;
    return wanted && needs_cleanup(sandbox, false);
}

static void advance(struct deferred_call *deferred)
{
    struct sandbox *sandbox = CONTAINER_OF(deferred, struct sandbox, step);
    deliver_events(sandbox);
    if (sandbox->task != SANDBOX_TASK_NONE)
        return;
    const bool ending = sandbox->fault.code || is_spent(sandbox);
    const bool maintains_mounts = !ending && sandbox->supervisor &&
                                  sandbox->supervisor->state == SUPERVISOR_READY &&
                                  plan_has_mounts(sandbox->plan) && is_occupied(sandbox);
    if (maintains_mounts)
        plan_cache_listen(sandbox->cache, &sandbox->listener);
    else
        plan_cache_unlisten(sandbox->cache, &sandbox->listener);

    struct sandbox_use *use = NULL;
    if (!(ending && sandbox->supervisor) && (use = use_first_in(sandbox, USE_LEAVING)))
        advance_leaving(sandbox, use);
    else if (ending)
        advance_ending(sandbox);
    else if ((use = use_first_in(sandbox, USE_ENTERING)))
        sandbox_advance_entering(sandbox, use);
    else if (maintains_mounts && sandbox->applied_epoch != sandbox->cache->mount_epoch)
        sandbox_start_mount_task(sandbox, sandbox->plan, APPLY_RESTORE);
    else if (takes_check(sandbox))
        sandbox_start_cleanup_task(sandbox, false);
}

/* Which process opened it is not known, so every job that is running hears of it. */
static void on_mask_opened(struct mask_reads *reads, const struct fact *mask)
{
    struct sandbox *sandbox = CONTAINER_OF(reads, struct sandbox, mask_reads);
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link)
        if (use->state == USE_INSIDE && !(use->only_searches && mask->origin == ORIGIN_ENV_FILE))
            findings_deny_read(&use->findings, &reads->plan->facts, mask);
}

struct sandbox *sandbox_new(const struct rules *rules, const char *name)
{
    struct sandbox *sandbox = calloc(1, sizeof(*sandbox));
    if (!sandbox || !(sandbox->cache = plan_cache_get(rules))) {
        free(sandbox);
        return NULL;
    }
    snprintf(sandbox->name, sizeof(sandbox->name), "%s", name ? name : "");
    sandbox->lifetime = name ? SANDBOX_KEPT_OPEN : SANDBOX_ENDS_WITH_LAST_USE;
    sandbox->first = sandbox;
    sandbox->step.run = advance;
    sandbox->mask_reads.opened = on_mask_opened;
    sandbox->listener.notify = &sandbox->step;
    list_append(&sandboxes, &sandbox->link);
    count++;
    return sandbox;
}

struct sandbox *sandbox_succeed(struct sandbox *latest, const struct rules *rules)
{
    struct sandbox *first = latest->first;
    struct sandbox *next = sandbox_new(rules, latest->name);
    if (!next)
        return NULL;
    const bool follows = first->state == SANDBOX_USED && !first->fault.code;
    if (follows) {
        next->first = first;
        list_append(&first->generations, &next->in_first);
    }
    if (!follows)
        sandbox_close(first);
    else if (latest != first)
        latest->lifetime = SANDBOX_ENDS_WITH_LAST_PROCESS;
    deferred_schedule(&latest->step);
    return next;
}

size_t sandbox_generations(const struct sandbox *sandbox)
{
    size_t generations = 0;
    for (const struct sandbox *one = sandbox->first; one; one = sandbox_next_generation(one))
        generations++;
    return generations;
}

void sandbox_enter(struct sandbox *sandbox, struct sandbox_use *use)
{
    ASSERT_ON_LOOP();
    assert(!use->sandbox && use->events);
    use->sandbox = sandbox;
    overlap_begin(&use->overlap);
    list_append(&sandbox->uses, &use->link);
    use_request_plan(use);
}

void sandbox_send(struct sandbox_use *use, enum control_type type, const void *payload,
                  size_t length, const int *fds, size_t fd_count)
{
    struct control_socket closed = {0};
    struct supervisor *supervisor = use->sandbox ? use->sandbox->supervisor : NULL;
    control_socket_send(supervisor ? &supervisor->control : &closed, type, use->command, payload,
                        length, fds, fd_count);
}

void sandbox_leave(struct sandbox_use *use)
{
    mask_reads_flush(&use->sandbox->mask_reads);
    list_remove(&use->waiter.link);
    use_set_state(use, USE_LEAVING);
}

void sandbox_abandon(struct sandbox_use *use)
{
    struct sandbox *sandbox = use->sandbox;
    if (!sandbox)
        return;
    if (!sandbox_is_shared(sandbox) && use->admitted) {
        sandbox->cache->used_at = event_now_ms();
        pool_refill(sandbox->cache);
    }
    list_remove(&use->waiter.link);
    overlap_end(&use->overlap);
    made_job_end(use->made_job);
    auto_prune_if_due();
    list_remove(&use->link);
    use->sandbox = NULL;
    deferred_schedule(&sandbox->step);
}

void use_free(struct sandbox_use *use)
{
    assert(!use->sandbox);
    plan_release(&use->plan);
    findings_free(&use->findings);
    strv_free(&use->ca_files);
    free(use->ca_bundle);
    free(use->error);
    use->ca_bundle = NULL;
    use->error = NULL;
}

void sandbox_close(struct sandbox *sandbox)
{
    sandbox->lifetime = SANDBOX_ENDS_WITH_LAST_USE;
    LIST_EACH (later, &sandbox->generations, struct sandbox, in_first)
        sandbox_close(later);
    deferred_schedule(&sandbox->step);
}

void sandbox_kill_named(const char *name, const struct error *why)
{
    LIST_EACH (sandbox, &sandboxes, struct sandbox, link)
        if (strcmp(sandbox->name, name) == 0)
            sandbox_kill(sandbox, why);
}

size_t sandbox_count(void)
{
    return count;
}

void sandbox_list_workspaces(struct strv *workspaces)
{
    LIST_EACH (sandbox, &sandboxes, struct sandbox, link)
        if (sandbox->plan &&
            (!list_empty(&sandbox->uses) || sandbox->lifetime != SANDBOX_ENDS_WITH_LAST_USE))
            strv_add_unique(workspaces, sandbox->plan->facts.workspace);
}
