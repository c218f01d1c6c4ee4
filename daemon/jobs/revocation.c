#include "daemon/jobs/revocation.h"

#include "daemon/core/grants.h"
#include "daemon/core/state.h"
#include "daemon/jobs/table.h"

#define POLL_MS 1000

static struct timer *poll_timer;
static struct grants_waiter polling;

static void check_job(struct job *job)
{
    /* One that is waiting for the grants resolves its policy again when it has them. */
    if (job_is_ending(job) || job->policy.inside || list_linked(&job->grants.link) ||
        grants_hold(&job->policy.remembered))
        return;
    findings_warn(&job->use.findings, "revoked",
                  "the command was ended, because a remembered grant that it had was revoked; "
                  "run it again");
    job_cancel(job, END_CANCELLED);
}

static void on_change(void)
{
    table_each(check_job);
    open_sandbox_check_grants();
    revocation_watch();
}

static void on_polled(struct grants_waiter *waiter)
{
    (void)waiter;
    revocation_watch();
}

static void poll_file(void *unused)
{
    (void)unused;
    polling.done = on_polled;
    if (!daemon_is_stopping() && (!table_empty() || open_sandbox_count() > 0) &&
        !grants_refresh(NULL, &polling))
        revocation_watch();
}

void revocation_watch(void)
{
    if (json_object_size(grants_workspaces()) > 0 && !timer_is_set(poll_timer) &&
        !list_linked(&polling.link))
        timer_set(poll_timer, POLL_MS);
}

bool revocation_start(void)
{
    grants_on_change(on_change);
    return (poll_timer = timer_new(poll_file, NULL)) != NULL;
}
