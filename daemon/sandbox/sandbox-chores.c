/* Hands a sandbox's upkeep to a worker, one piece at a time, and acts on the outcome. */
#include "daemon/sandbox/sandbox-parts.h"

#include <fcntl.h>

static void run_upkeep(struct work *work)
{
    upkeep_run(&CONTAINER_OF(work, struct sandbox, work)->upkeep);
}

static void handle_misfit(struct sandbox *sandbox)
{
    struct upkeep *upkeep = &sandbox->upkeep;
    if (upkeep->report.stale && sandbox->box && sandbox_retry(sandbox)) {
        sandbox_drop_box(sandbox);
    } else if (sandbox->used) {
        error_format(&upkeep->err, ERROR_EXECUTION,
                     "the sandbox was ended, because its rules could no longer be enforced: "
                     "%.1200s; start again",
                     upkeep->err.text);
        sandbox_kill(sandbox, &upkeep->err);
    } else {
        error_format(&upkeep->err, upkeep->err.code, "%.1400s; nothing ran", upkeep->err.text);
        sandbox_kill(sandbox, &upkeep->err);
    }
}

static void finish_upkeep(struct work *work)
{
    struct sandbox *sandbox = CONTAINER_OF(work, struct sandbox, work);
    struct upkeep *upkeep = &sandbox->upkeep;
    sandbox->working = false;
    sandbox->no_scratch |= upkeep->report.no_scratch;
    LIST_EACH (visit, &sandbox->visits, struct visit, link) {
        visit->prepared |= visit->served && (upkeep->ok || !upkeep->view);
        visit->served = false;
        if (visit->admitted)
            findings_merge(&visit->findings, &upkeep->findings);
    }
    if (upkeep->view && !upkeep->ok)
        handle_misfit(sandbox);
    view_release(&upkeep->view);
    findings_free(&upkeep->findings);
    later_schedule(&sandbox->step);
}

void sandbox_start_upkeep(struct sandbox *sandbox, struct upkeep upkeep)
{
    sandbox->upkeep = upkeep;
    sandbox->upkeep.holdings = &sandbox->holdings;
    sandbox->working = true;
    sandbox->work = (struct work){.run = run_upkeep, .done = finish_upkeep};
    worker_submit(&sandbox->work);
}

void sandbox_start_fit(struct sandbox *sandbox, struct view *view, enum apply_pass pass)
{
    view_hold(view);
    view_release(&sandbox->view);
    sandbox->view = view;
    sandbox->fitted_at = sandbox->site->touched;
    sandbox->fit_time = event_now_ms();
    sandbox_start_upkeep(
        sandbox, (struct upkeep){.view = view_hold(view),
                                 .pass = pass,
                                 .namespace = fcntl(sandbox->box->namespace, F_DUPFD_CLOEXEC, 0)});
}
