/* Admits a use: gets a supervisor, checks it against a current plan, and brings its mounts up to
 * date. Also handles that supervisor's events. */
#include "daemon/sandbox/internal.h"

#include "daemon/core/host.h"
#include "daemon/core/state.h"
#include "daemon/sandbox/network.h"
#include "daemon/sandbox/pool.h"
#include "src/survey/made.h"

#include <signal.h>

/* New surveys after a build during which the host changed. */
#define RECHECKS_MAX 2
#define OVERLAY_AGE_MAX_MS 250

static void on_supervisor_ready(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->context;
    sandbox->applied_epoch = supervisor->applied_epoch;
    sandbox->no_scratch = supervisor->mount_report.no_scratch;
    mask_reads_follow(&sandbox->mask_reads, supervisor->plan, &supervisor->mount_report.watches);
    deferred_schedule(&sandbox->step);
}

static void on_supervisor_report(struct supervisor *supervisor, struct report *report)
{
    struct sandbox *sandbox = supervisor->context;
    const uint32_t type = report->header.type;
    if (type == CONTROL_SOCKET || type == CONTROL_DENIED || type == CONTROL_ALLOWED) {
        sandbox_network_report(sandbox, report);
        return;
    }
    struct control_exit exit;
    int32_t session = 0;
    if (type == CONTROL_EXITED && report_read(report, &exit, sizeof(exit)))
        sandbox->has_background = exit.remains;
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link) {
        if (use->state != USE_INSIDE || use->command != report->header.command)
            continue;
        if (type == CONTROL_STARTED && report_read(report, &session, sizeof(session)))
            use->session = session;
        use->events->report(use, report);
    }
}

/* Without a subreaper, only the daemon can end what a lost supervisor was running. */
static void kill_groups(const struct sandbox *sandbox)
{
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link)
        if (this_host->backend.platform != PLATFORM_LINUX && use->state == USE_INSIDE &&
            use->session > 1)
            killpg(use->session, SIGKILL);
}

static void on_supervisor_gone(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->context;
    sandbox->supervisor = NULL;
    sandbox->has_background = false;
    deferred_schedule(&sandbox->step);
    kill_groups(sandbox);
    if (sandbox->fault.code || !supervisor->fault.code)
        return;
    const bool outdated = sandbox->from_pool || supervisor->mount_report.stale ||
                          plan_cache_has_changed(sandbox->cache, supervisor->plan);
    if (supervisor->timed_out || !outdated || !sandbox_retry(sandbox))
        sandbox->fault = supervisor->fault;
}

static void get_supervisor(struct sandbox *sandbox, struct sandbox_use *use)
{
    static const struct supervisor_owner owner = {on_supervisor_ready, on_supervisor_report,
                                                  on_supervisor_gone};
    const struct supervisor *first = sandbox->first->supervisor;
    if (sandbox != sandbox->first && (!first || first->state != SUPERVISOR_READY))
        return; /* the first is ending, and will end this one */
    struct supervisor *supervisor =
        sandbox_is_shared(sandbox) ? NULL : pool_take(sandbox->cache, use->plan);
    sandbox->from_pool = supervisor != NULL;
    if (!sandbox_is_shared(sandbox) && use->retries + use->rechecks == 0)
        ++*(supervisor ? &counters.pool_hits : &counters.pool_misses);
    if (!supervisor &&
        !(supervisor = supervisor_new(sandbox->cache, use->plan, sandbox_is_shared(sandbox), first,
                                      &owner, sandbox))) {
        error_no_memory(&sandbox->fault);
        deferred_schedule(&sandbox->step);
        return;
    }
    supervisor->owner = &owner;
    supervisor->context = sandbox;
    sandbox->supervisor = supervisor;
    plan_release(&sandbox->plan);
    sandbox->plan = plan_hold(use->plan);
    sandbox->state = supervisor->state == SUPERVISOR_READY ? SANDBOX_UNUSED : SANDBOX_BUILDING;
    if (sandbox->state == SANDBOX_UNUSED)
        on_supervisor_ready(supervisor);
}

static void warn_of_earlier_processes(const struct sandbox *sandbox, struct sandbox_use *use)
{
    for (const struct sandbox *earlier = sandbox->first;
         earlier != sandbox && plan_has_mounts(use->plan);
         earlier = sandbox_next_generation(earlier))
        if (earlier->has_background)
            findings_warn(&use->findings, "process",
                          "a new grant applies from this command on. Background processes that "
                          "began before it still run, but `ps` and `kill` "
                          "no longer find them; they end with the sandbox");
}

static void admit(struct sandbox *sandbox, struct sandbox_use *use)
{
    assert(sandbox->supervisor->state == SUPERVISOR_READY && !sandbox->fault.code);
    struct error err;
    if (!(forbidden_add(&sandbox->forbidden, use->plan, &use->overlap) || error_no_memory(&err)) ||
        !sandbox_network_open(sandbox, &err)) {
        sandbox_kill(sandbox, &err);
        return;
    }
    if (sandbox->state != SANDBOX_USED)
        warn_of_earlier_processes(sandbox, use);
    sandbox->state = SANDBOX_USED;
    use->admitted = true;
    use->made_job = made_job_begin(&use->plan->facts);
    use->command = ++sandbox->last_command;
    use_set_state(use, USE_INSIDE);
    findings_free(&sandbox->idle_findings);
    findings_add_warnings(&use->findings, &use->plan->facts);
    if (sandbox->no_scratch)
        findings_warn(&use->findings, "scratch",
                      "scratch space inside a carve-out needs an overlay, which cannot be mounted "
                      "here; if a tool fails to write there, create the directory that it names, "
                      "or grant `--allow-write node_modules`");
    use->events->admitted(use);
}

/* Only the top of a directory under an overlay is watched. To show deeper changes, an open
 * sandbox's mounts are applied again once they are OVERLAY_AGE_MAX_MS old. */
static bool has_old_overlay(const struct sandbox *sandbox)
{
    const struct mounts *mounts = &sandbox->plan->mounts;
    for (size_t i = 0; sandbox->state == SANDBOX_USED && i < mounts->count; i++)
        if (mounts->steps[i].action == MOUNT_OVERLAY || mounts->steps[i].action == MOUNT_TOOL)
            return event_now_ms() - sandbox->applied_at > OVERLAY_AGE_MAX_MS;
    return false;
}

static bool needs_mount_task(const struct sandbox *sandbox, const struct sandbox_use *use)
{
    const struct plan *plan = use->plan;
    return plan_has_mounts(plan) && use->task != USE_TASK_DONE &&
           (sandbox->applied_epoch != sandbox->cache->mount_epoch || has_old_overlay(sandbox) ||
            placeholders_lack_any(&sandbox->placeholders, plan) || plan->facts.git.common ||
            (plan != sandbox->plan && !mounts_equal(&plan->mounts, &sandbox->plan->mounts)));
}

/* The host can change while a supervisor starts, so the plan is checked again afterwards. If the
 * host keeps changing, the command goes ahead after RECHECKS_MAX, and the mounts follow while it
 * runs. */
static bool is_outdated(struct sandbox *sandbox, struct sandbox_use *use)
{
    if (sandbox->state != SANDBOX_BUILDING)
        return false;
    sandbox->state = SANDBOX_UNUSED;
    return plan_has_mounts(use->plan) && plan_cache_has_changed(sandbox->cache, use->plan) &&
           use->rechecks++ < RECHECKS_MAX;
}

void sandbox_advance_entering(struct sandbox *sandbox, struct sandbox_use *use)
{
    assert(use->state == USE_ENTERING && sandbox->task == SANDBOX_TASK_NONE);
    struct error err;
    if (!sandbox->supervisor) {
        get_supervisor(sandbox, use);
    } else if (sandbox->supervisor->state != SUPERVISOR_READY) {
        return;
    } else if (is_outdated(sandbox, use)) {
        use_request_plan(use);
    } else if (sandbox->state != SANDBOX_USED && use->task != USE_TASK_DONE &&
               !plan_same_sandbox(sandbox->supervisor->plan, use->plan)) {
        sandbox_drop_supervisor(sandbox);
    } else if (!plan_same_grants(sandbox->supervisor->plan, use->plan) ||
               (sandbox->state == SANDBOX_USED &&
                plan_reopens_submodule(sandbox->plan, use->plan))) {
        error_format(&err, ERROR_EXECUTION,
                     "the workspace or a granted path has changed since this sandbox was opened, "
                     "so nothing ran; close it and open another");
        err.outdated = true;
        use_fail(use, &err);
    } else if (use->plan->facts.bundles_dir && !use->ca_bundle) {
        sandbox_start_bundle_task(sandbox, use);
    } else if (needs_mount_task(sandbox, use)) {
        use->task = USE_TASK_AWAITED;
        sandbox_start_mount_task(sandbox, use->plan, APPLY_AGAIN);
    } else {
        admit(sandbox, use);
    }
}
