/* A visit's way in: a fresh view, a box that matches it, and that box's events. */
#include "daemon/sandbox/sandbox-parts.h"

#include "daemon/sandbox/gateway.h"
#include "daemon/sandbox/pool.h"
#include "daemon/server.h"

#include <signal.h>

/* Fresh surveys for a launch that the host keeps changing under. */
#define RETRIES_MAX 4
#define RECHECKS_MAX 2
#define OVERLAY_AGE_MAX_MS 250

static void on_surveyed(struct site_waiter *waiter, struct view *view, const struct error *err)
{
    struct visit *visit = CONTAINER_OF(waiter, struct visit, waiter);
    view_release(&visit->view);
    if (view) {
        visit->view = view_hold(view);
        visit_set_phase(visit, VISIT_ENTERING);
    } else {
        visit_refuse(visit, err);
    }
}

void visit_survey(struct visit *visit)
{
    visit_set_phase(visit, VISIT_SURVEYING);
    visit->waiter.done = on_surveyed;
    site_refresh(visit->sandbox->site, &visit->waiter);
}

bool sandbox_retry(struct sandbox *sandbox)
{
    const struct visit *first = visit_first_in(sandbox, VISIT_ENTERING);
    if (sandbox->used || !first || first->retries >= RETRIES_MAX)
        return false;
    site_distrust(sandbox->site);
    LIST_EACH (visit, &sandbox->visits, struct visit, link) {
        visit->retries++;
        if (visit->phase == VISIT_ENTERING)
            visit_survey(visit);
    }
    return true;
}

static void on_box_ready(struct box *box)
{
    struct sandbox *sandbox = box->context;
    sandbox->fitted_at = box->fitted_at;
    sandbox->no_scratch = box->fitting.no_scratch;
    later_schedule(&sandbox->step);
}

static void on_box_report(struct box *box, struct report *report)
{
    struct sandbox *sandbox = box->context;
    const uint32_t type = report->header.type;
    if (type == CONTROL_SOCKET || type == CONTROL_DENIED || type == CONTROL_ALLOWED) {
        gateway_report(sandbox, report);
        return;
    }
    struct control_exit exit;
    int32_t session = 0;
    if (type == CONTROL_EXITED && report_read(report, &exit, sizeof(exit)))
        sandbox->remains = exit.remains;
    LIST_EACH (visit, &sandbox->visits, struct visit, link) {
        if (visit->phase != VISIT_INSIDE || visit->command != report->header.command)
            continue;
        if (type == CONTROL_STARTED && report_read(report, &session, sizeof(session)))
            visit->session = session;
        visit->events->report(visit, report);
    }
}

/* Without a subreaper, only the daemon can end what a lost supervisor was running. */
static void kill_groups(const struct sandbox *sandbox)
{
    LIST_EACH (visit, &sandbox->visits, struct visit, link)
        if (server.backend.platform != PLATFORM_LINUX && visit->phase == VISIT_INSIDE &&
            visit->session > 1)
            killpg(visit->session, SIGKILL);
}

static void on_box_gone(struct box *box)
{
    struct sandbox *sandbox = box->context;
    sandbox->box = NULL;
    sandbox->remains = false;
    later_schedule(&sandbox->step);
    kill_groups(sandbox);
    if (sandbox->fault.code || !box->fault.code)
        return;
    const bool outdated =
        sandbox->pooled || box->fitting.stale || site_has_changed(sandbox->site, box->view);
    if (box->timed_out || !outdated || !sandbox_retry(sandbox))
        sandbox->fault = box->fault;
}

static void get_box(struct sandbox *sandbox, struct visit *visit)
{
    static const struct box_owner owner = {on_box_ready, on_box_report, on_box_gone};
    struct box *box = sandbox_is_shared(sandbox) ? NULL : pool_take(sandbox->site, visit->view);
    sandbox->pooled = box != NULL;
    if (!sandbox_is_shared(sandbox) && visit->retries + visit->rechecks == 0)
        ++*(box ? &server.counters.pool_hits : &server.counters.pool_misses);
    if (!box &&
        !(box = box_new(sandbox->site, visit->view, sandbox_is_shared(sandbox), &owner, sandbox))) {
        error_no_memory(&sandbox->fault);
        later_schedule(&sandbox->step);
        return;
    }
    box->owner = &owner;
    box->context = sandbox;
    sandbox->box = box;
    view_release(&sandbox->view);
    sandbox->view = view_hold(visit->view);
    sandbox->waited = box->state != BOX_READY;
    if (!sandbox->waited)
        on_box_ready(box);
}

void sandbox_drop_box(struct sandbox *sandbox)
{
    sandbox->box->owner = NULL;
    box_close(sandbox->box);
    sandbox->box = NULL;
    later_schedule(&sandbox->step);
}

static void admit(struct sandbox *sandbox, struct visit *visit)
{
    struct error err;
    holdings_add_forbidden(&sandbox->holdings, visit->view);
    if (!(!sandbox->holdings.forbidden.failed || error_no_memory(&err)) ||
        !gateway_open(sandbox, &err)) {
        sandbox_kill(sandbox, &err);
        return;
    }
    sandbox->used = visit->admitted = true;
    visit->command = ++sandbox->last_command;
    visit_set_phase(visit, VISIT_INSIDE);
    findings_free(&sandbox->idle_findings);
    findings_add_warnings(&visit->findings, &visit->view->facts);
    if (sandbox->no_scratch)
        findings_warn(&visit->findings, "scratch",
                      "scratch space inside a carve-out needs an overlay, which cannot be mounted "
                      "here; if a tool fails to write there, create the directory that it names, "
                      "or grant `--allow-write node_modules`");
    visit->events->admitted(visit);
}

/* Only the top of an overlaid directory is watched, so deeper changes are caught up by time. */
static bool has_old_overlay(const struct sandbox *sandbox)
{
    const struct mounts *mounts = &sandbox->view->mounts;
    for (size_t i = 0; sandbox->used && i < mounts->count; i++)
        if (mounts->steps[i].action == MOUNT_OVERLAY)
            return event_now_ms() - sandbox->fit_time > OVERLAY_AGE_MAX_MS;
    return false;
}

static bool needs_fit(const struct sandbox *sandbox, const struct visit *visit)
{
    const struct view *view = visit->view;
    return view_has_mounts(view) && !visit->prepared &&
           (sandbox->fitted_at != sandbox->site->touched || has_old_overlay(sandbox) ||
            holdings_lack_guard(&sandbox->holdings, view) ||
            (view != sandbox->view && !mounts_equal(&view->mounts, &sandbox->view->mounts)));
}

/* A build takes long enough for the host to change. A host that never rests gets a few tries. */
static bool is_outdated(struct sandbox *sandbox, struct visit *visit)
{
    const bool waited = sandbox->waited;
    sandbox->waited = false;
    return waited && view_has_mounts(visit->view) && site_has_changed(sandbox->site, visit->view) &&
           visit->rechecks++ < RECHECKS_MAX;
}

void sandbox_advance_entering(struct sandbox *sandbox, struct visit *visit)
{
    struct error err;
    if (!sandbox->box) {
        get_box(sandbox, visit);
    } else if (sandbox->box->state != BOX_READY) {
        return;
    } else if (is_outdated(sandbox, visit)) {
        visit_survey(visit);
    } else if (!sandbox->used && !visit->prepared &&
               !view_same_sandbox(sandbox->box->view, visit->view)) {
        sandbox_drop_box(sandbox);
    } else if (!view_same_grants(sandbox->box->view, visit->view)) {
        error_format(&err, ERROR_EXECUTION,
                     "the workspace or a granted path has changed since this sandbox was opened, "
                     "so nothing ran; close it and open another");
        err.outdated = true;
        visit_refuse(visit, &err);
    } else if (needs_fit(sandbox, visit)) {
        visit->served = true;
        sandbox_start_fit(sandbox, visit->view, APPLY_AGAIN);
    } else {
        admit(sandbox, visit);
    }
}
