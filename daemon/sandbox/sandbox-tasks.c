/* Hands a sandbox's tasks to a worker, one at a time, and acts on the outcome. */
#include "daemon/sandbox/internal.h"

#include "daemon/core/host.h"

#include <fcntl.h>
#include <string.h>

static void start_task(struct sandbox *sandbox, enum sandbox_task task, void (*run)(struct work *),
                       void (*done)(struct work *))
{
    assert(sandbox->task == SANDBOX_TASK_NONE);
    sandbox->task = task;
    sandbox->work = (struct work){.run = run, .done = done};
    worker_submit(&sandbox->work);
}

static void end_task(struct sandbox *sandbox, bool succeeded)
{
    sandbox->task = SANDBOX_TASK_NONE;
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link)
        if (use->task == USE_TASK_AWAITED)
            use->task = succeeded ? USE_TASK_DONE : USE_TASK_NOT_RUN;
    deferred_schedule(&sandbox->step);
}

static void run_bundle_task(struct work *work)
{
    bundle_task_run(&CONTAINER_OF(work, struct sandbox, work)->bundle);
}

static void give_bundle(struct bundle_task *task, struct sandbox_use *use)
{
    use->ca_bundle = task->directory;
    task->directory = NULL;
    for (size_t i = 0; i < task->warnings.count; i++)
        findings_warn(&use->findings, "process", task->warnings.items[i]);
}

static void finish_bundle_task(struct work *work)
{
    struct sandbox *sandbox = CONTAINER_OF(work, struct sandbox, work);
    struct bundle_task *task = &sandbox->bundle;
    if (!sandbox->tls)
        sandbox->tls = json_incref(task->tls);
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link) {
        if (use->awaits_bundle && use->state == USE_ENTERING && task->err.code)
            use_fail(use, &task->err);
        else if (use->awaits_bundle && !task->err.code)
            give_bundle(task, use);
        use->awaits_bundle = false;
    }
    bundle_task_free(task);
    end_task(sandbox, true);
}

void sandbox_start_bundle_task(struct sandbox *sandbox, struct sandbox_use *use)
{
    use->awaits_bundle = true;
    sandbox->bundle = (struct bundle_task){.own = &this_host->own,
                                           .rules = &sandbox->cache->rules,
                                           .holds = &sandbox->bundles,
                                           .parent = strdup(use->plan->facts.bundles_dir)};
    strv_extend(&sandbox->bundle.ca_files, &use->ca_files);
    start_task(sandbox, SANDBOX_TASK_BUNDLE, run_bundle_task, finish_bundle_task);
}

/* A sandbox whose mounts are incomplete is never used again: it is rebuilt, or killed. */
static void handle_mount_failure(struct sandbox *sandbox)
{
    struct mount_task *task = &sandbox->mount;
    if (task->report.stale && sandbox->supervisor && sandbox_retry(sandbox)) {
        sandbox_drop_supervisor(sandbox);
    } else if (sandbox->state == SANDBOX_USED) {
        error_format(&task->err, ERROR_EXECUTION,
                     "the sandbox was ended, because its rules could no longer be enforced: "
                     "%.1200s; start again",
                     task->err.text);
        sandbox_kill(sandbox, &task->err);
    } else {
        error_format(&task->err, task->err.code, "%.1400s; nothing ran", task->err.text);
        sandbox_kill(sandbox, &task->err);
    }
}

static void run_mount_task(struct work *work)
{
    struct sandbox *sandbox = CONTAINER_OF(work, struct sandbox, work);
    mount_task_run(&sandbox->mount, &sandbox->placeholders, &sandbox->git);
}

static void finish_mount_task(struct work *work)
{
    struct sandbox *sandbox = CONTAINER_OF(work, struct sandbox, work);
    sandbox->no_scratch |= sandbox->mount.report.no_scratch;
    mask_reads_follow(&sandbox->mask_reads, sandbox->mount.plan, &sandbox->mount.report.watches);
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link)
        findings_merge(&use->findings, &sandbox->placeholders.evictions);
    if (!list_empty(&sandbox->uses))
        findings_free(&sandbox->placeholders.evictions);
    end_task(sandbox, sandbox->mount.ok);
    if (!sandbox->mount.ok)
        handle_mount_failure(sandbox);
    plan_release(&sandbox->mount.plan);
}

void sandbox_start_mount_task(struct sandbox *sandbox, struct plan *plan, enum apply_pass pass)
{
    plan_hold(plan);
    plan_release(&sandbox->plan);
    sandbox->plan = plan;
    sandbox->applied_epoch = sandbox->cache->mount_epoch;
    sandbox->applied_at = event_now_ms();
    /* The task gets its own descriptor, since the supervisor may end before the task does. */
    sandbox->mount =
        (struct mount_task){.plan = plan_hold(plan),
                            .pass = pass,
                            .namespace = fcntl(sandbox->supervisor->namespace, F_DUPFD_CLOEXEC, 0)};
    start_task(sandbox, SANDBOX_TASK_MOUNT, run_mount_task, finish_mount_task);
}

static void run_cleanup_task(struct work *work)
{
    struct sandbox *sandbox = CONTAINER_OF(work, struct sandbox, work);
    cleanup_task_run(&sandbox->cleanup, &sandbox->forbidden, &sandbox->placeholders, &sandbox->git);
}

static void finish_cleanup_task(struct work *work)
{
    struct sandbox *sandbox = CONTAINER_OF(work, struct sandbox, work);
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link)
        if (use->admitted)
            findings_merge(&use->findings, &sandbox->cleanup.findings);
    findings_free(&sandbox->cleanup.findings);
    if (sandbox->cleanup.release)
        forbidden_clear(&sandbox->forbidden, false);
    end_task(sandbox, true);
}

void sandbox_start_cleanup_task(struct sandbox *sandbox, bool release)
{
    sandbox->cleanup = (struct cleanup_task){.plan = sandbox->plan, .release = release};
    start_task(sandbox, SANDBOX_TASK_CLEANUP, run_cleanup_task, finish_cleanup_task);
}
