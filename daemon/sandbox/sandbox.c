/* Every event only notes what has happened and schedules `advance`, which decides what is next. */
#include "daemon/sandbox/sandbox.h"

#include "daemon/sandbox/gateway.h"
#include "daemon/sandbox/pool.h"
#include "daemon/server.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

/* Fresh surveys for a launch that the host keeps changing under. */
#define RETRIES_MAX 4
#define RECHECKS_MAX 2
#define OVERLAY_AGE_MAX_MS 250

static struct link sandboxes;
static size_t count;

static bool is_shared(const struct sandbox *sandbox)
{
    return *sandbox->name;
}

static bool has_mounts(const struct view *view)
{
    return view->confinement == CONFINEMENT_BUBBLEWRAP;
}

static void set_phase(struct visit *visit, enum visit_phase phase)
{
    visit->phase = phase;
    visit->served = visit->prepared = false;
    later_schedule(&visit->sandbox->step);
}

static struct visit *first_in(const struct sandbox *sandbox, enum visit_phase phase)
{
    LIST_EACH (visit, &sandbox->visits, struct visit, link)
        if (visit->phase == phase)
            return visit;
    return NULL;
}

static void refuse(struct visit *visit, const struct error *err)
{
    list_remove(&visit->waiter.link);
    if (!visit->refusal && (visit->refusal = malloc(sizeof(*err))))
        *visit->refusal = *err;
    set_phase(visit, VISIT_REFUSED);
}

static void on_surveyed(struct site_waiter *waiter, struct view *view, const struct error *err)
{
    struct visit *visit = CONTAINER_OF(waiter, struct visit, waiter);
    view_release(&visit->view);
    if (view) {
        visit->view = view_hold(view);
        set_phase(visit, VISIT_ENTERING);
    } else {
        refuse(visit, err);
    }
}

static void survey(struct visit *visit)
{
    set_phase(visit, VISIT_SURVEYING);
    visit->waiter.done = on_surveyed;
    site_refresh(visit->sandbox->site, &visit->waiter);
}

/* Sends the waiting visits round again, for a new box. False when they have tried enough. */
static bool retry(struct sandbox *sandbox)
{
    const struct visit *first = first_in(sandbox, VISIT_ENTERING);
    if (sandbox->used || !first || first->retries >= RETRIES_MAX)
        return false;
    site_distrust(sandbox->site);
    LIST_EACH (visit, &sandbox->visits, struct visit, link) {
        visit->retries++;
        if (visit->phase == VISIT_ENTERING)
            survey(visit);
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
    if (box->timed_out || !outdated || !retry(sandbox))
        sandbox->fault = box->fault;
}

static void get_box(struct sandbox *sandbox, struct visit *visit)
{
    static const struct box_owner owner = {on_box_ready, on_box_report, on_box_gone};
    struct box *box = is_shared(sandbox) ? NULL : pool_take(sandbox->site, visit->view);
    sandbox->pooled = box != NULL;
    if (!is_shared(sandbox) && visit->retries + visit->rechecks == 0)
        ++*(box ? &server.counters.pool_hits : &server.counters.pool_misses);
    if (!box && !(box = box_new(sandbox->site, visit->view, is_shared(sandbox), &owner, sandbox))) {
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

static void drop_box(struct sandbox *sandbox)
{
    sandbox->box->owner = NULL;
    box_close(sandbox->box);
    sandbox->box = NULL;
    later_schedule(&sandbox->step);
}

static void run_upkeep(struct work *work)
{
    upkeep_run(&CONTAINER_OF(work, struct sandbox, work)->upkeep);
}

static void handle_misfit(struct sandbox *sandbox)
{
    struct upkeep *upkeep = &sandbox->upkeep;
    if (upkeep->report.stale && sandbox->box && retry(sandbox)) {
        drop_box(sandbox);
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

static void start_upkeep(struct sandbox *sandbox, struct upkeep upkeep)
{
    sandbox->upkeep = upkeep;
    sandbox->upkeep.holdings = &sandbox->holdings;
    sandbox->working = true;
    sandbox->work = (struct work){.run = run_upkeep, .done = finish_upkeep};
    worker_submit(&sandbox->work);
}

static void start_fit(struct sandbox *sandbox, struct view *view, enum fit_pass pass)
{
    view_hold(view);
    view_release(&sandbox->view);
    sandbox->view = view;
    sandbox->fitted_at = sandbox->site->touched;
    sandbox->fit_time = event_now_ms();
    start_upkeep(sandbox,
                 (struct upkeep){.view = view_hold(view),
                                 .pass = pass,
                                 .namespace = fcntl(sandbox->box->namespace, F_DUPFD_CLOEXEC, 0)});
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
    set_phase(visit, VISIT_INSIDE);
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
    return has_mounts(view) && !visit->prepared &&
           (sandbox->fitted_at != sandbox->site->touched || has_old_overlay(sandbox) ||
            holdings_lack_guard(&sandbox->holdings, view) ||
            (view != sandbox->view && !mounts_equal(&view->mounts, &sandbox->view->mounts)));
}

/* A build takes long enough for the host to change. A host that never rests gets a few tries. */
static bool is_outdated(struct sandbox *sandbox, struct visit *visit)
{
    const bool waited = sandbox->waited;
    sandbox->waited = false;
    return waited && has_mounts(visit->view) && site_has_changed(sandbox->site, visit->view) &&
           visit->rechecks++ < RECHECKS_MAX;
}

static void advance_entering(struct sandbox *sandbox, struct visit *visit)
{
    struct error err;
    if (!sandbox->box) {
        get_box(sandbox, visit);
    } else if (sandbox->box->state != BOX_READY) {
        return;
    } else if (is_outdated(sandbox, visit)) {
        survey(visit);
    } else if (!sandbox->used && !visit->prepared &&
               !view_same_sandbox(sandbox->box->view, visit->view)) {
        drop_box(sandbox);
    } else if (!strv_equal(&visit->view->argv, &sandbox->view->argv)) {
        error_format(&err, ERROR_EXECUTION,
                     "the workspace or a granted path has changed since this sandbox was opened, "
                     "so nothing ran; close it and open another");
        refuse(visit, &err);
    } else if (needs_fit(sandbox, visit)) {
        visit->served = true;
        start_fit(sandbox, visit->view, FIT_AGAIN);
    } else {
        admit(sandbox, visit);
    }
}

static void on_reviewed(struct site_waiter *waiter, struct view *view, const struct error *err)
{
    struct visit *visit = CONTAINER_OF(waiter, struct visit, waiter);
    AUTO_BUF struct buf message = {0};
    if (!view) {
        buf_printf(&message, "protected paths could not be checked after the command: %s",
                   err->text);
        findings_warn(&visit->findings, "unprotected", buf_text(&message));
    } else if (view != visit->view) {
        findings_compare(&visit->findings, &visit->view->facts, &view->facts);
    }
    set_phase(visit, VISIT_LEFT);
}

static bool is_occupied(const struct sandbox *sandbox)
{
    return sandbox->remains || first_in(sandbox, VISIT_INSIDE);
}

static bool needs_tidying(const struct sandbox *sandbox, bool release)
{
    return sandbox->holdings.forbidden.count > 0 || (release && sandbox->holdings.guard_count > 0);
}

static void advance_leaving(struct sandbox *sandbox, struct visit *visit)
{
    const bool release = !is_occupied(sandbox) && !first_in(sandbox, VISIT_ENTERING);
    if (!is_shared(sandbox))
        gateway_close(sandbox);
    if (!visit->prepared && needs_tidying(sandbox, release)) {
        LIST_EACH (other, &sandbox->visits, struct visit, link)
            other->served = other->phase == VISIT_LEAVING;
        start_upkeep(sandbox, (struct upkeep){.release = release, .namespace = -1});
    } else if (visit->admitted && visit->view->confinement != CONFINEMENT_NONE) {
        set_phase(visit, VISIT_REVIEWING);
        visit->waiter.done = on_reviewed;
        site_refresh(sandbox->site, &visit->waiter);
    } else {
        set_phase(visit, VISIT_LEFT);
    }
}

static void destroy(struct sandbox *sandbox)
{
    if (sandbox->ended)
        sandbox->ended(sandbox->context);
    list_remove(&sandbox->step.link);
    list_remove(&sandbox->link);
    count--;
    site_unlisten(sandbox->site, &sandbox->listener);
    site_release(sandbox->site);
    view_release(&sandbox->view);
    holdings_free(&sandbox->holdings);
    findings_free(&sandbox->idle_findings);
    free(sandbox);
    server_rest();
}

/* The guards stay until every process is dead. */
static void advance_ending(struct sandbox *sandbox)
{
    gateway_close(sandbox);
    if (sandbox->box && !is_shared(sandbox) && !sandbox->fault.code && !sandbox->remains) {
        box_retire(sandbox->box);
        sandbox->box = NULL;
    }
    if (sandbox->box) {
        box_close(sandbox->box);
        return;
    }
    LIST_EACH (visit, &sandbox->visits, struct visit, link)
        if (visit->phase <= VISIT_INSIDE)
            refuse(visit, &sandbox->fault);
    if (!list_empty(&sandbox->visits))
        return;
    if (needs_tidying(sandbox, true))
        start_upkeep(sandbox, (struct upkeep){.release = true, .namespace = -1});
    else
        destroy(sandbox);
}

static void deliver_events(struct sandbox *sandbox)
{
    LIST_EACH (visit, &sandbox->visits, struct visit, link) {
        struct error starved;
        if (visit->phase == VISIT_REFUSED) {
            set_phase(visit, VISIT_FAILED);
            error_no_memory(&starved);
            visit->events->failed(visit, visit->refusal ? visit->refusal : &starved);
        } else if (visit->phase == VISIT_LEFT) {
            sandbox_abandon(visit);
            visit->events->left(visit);
        }
    }
}

static void advance(struct later *later)
{
    struct sandbox *sandbox = CONTAINER_OF(later, struct sandbox, step);
    deliver_events(sandbox);
    if (sandbox->working)
        return;
    const bool ending = sandbox->fault.code || (sandbox->closing && list_empty(&sandbox->visits));
    const bool guarding = !ending && sandbox->box && sandbox->box->state == BOX_READY &&
                          has_mounts(sandbox->view) && is_occupied(sandbox);
    if (guarding)
        site_listen(sandbox->site, &sandbox->listener);
    else
        site_unlisten(sandbox->site, &sandbox->listener);

    struct visit *visit = NULL;
    if (!(ending && sandbox->box) && (visit = first_in(sandbox, VISIT_LEAVING)))
        advance_leaving(sandbox, visit);
    else if (ending)
        advance_ending(sandbox);
    else if ((visit = first_in(sandbox, VISIT_ENTERING)))
        advance_entering(sandbox, visit);
    else if (guarding && sandbox->fitted_at != sandbox->site->touched)
        start_fit(sandbox, sandbox->view, FIT_RESTORE);
}

struct sandbox *sandbox_new(const struct rules *rules, const char *name)
{
    struct sandbox *sandbox = calloc(1, sizeof(*sandbox));
    if (!sandbox || !(sandbox->site = site_get(rules))) {
        free(sandbox);
        return NULL;
    }
    snprintf(sandbox->name, sizeof(sandbox->name), "%s", name ? name : "");
    sandbox->closing = !name;
    sandbox->step.run = advance;
    sandbox->listener.touched = &sandbox->step;
    list_append(&sandboxes, &sandbox->link);
    count++;
    return sandbox;
}

void sandbox_enter(struct sandbox *sandbox, struct visit *visit)
{
    visit->sandbox = sandbox;
    list_append(&sandbox->visits, &visit->link);
    survey(visit);
}

void sandbox_send(struct visit *visit, enum control_type type, const void *payload, size_t length,
                  const int *fds, size_t fd_count)
{
    struct tether closed = {0};
    struct box *box = visit->sandbox ? visit->sandbox->box : NULL;
    tether_send(box ? &box->tether : &closed, type, visit->command, payload, length, fds, fd_count);
}

void sandbox_leave(struct visit *visit)
{
    list_remove(&visit->waiter.link);
    set_phase(visit, VISIT_LEAVING);
}

void sandbox_abandon(struct visit *visit)
{
    struct sandbox *sandbox = visit->sandbox;
    if (!sandbox)
        return;
    if (!is_shared(sandbox) && visit->admitted) {
        sandbox->site->used_at = event_now_ms();
        pool_refill(sandbox->site);
    }
    list_remove(&visit->waiter.link);
    list_remove(&visit->link);
    visit->sandbox = NULL;
    later_schedule(&sandbox->step);
}

void visit_free(struct visit *visit)
{
    view_release(&visit->view);
    findings_free(&visit->findings);
    free(visit->refusal);
    visit->refusal = NULL;
}

void sandbox_close(struct sandbox *sandbox)
{
    sandbox->closing = true;
    later_schedule(&sandbox->step);
}

void sandbox_kill(struct sandbox *sandbox, const struct error *why)
{
    if (!sandbox->fault.code)
        sandbox->fault = *why;
    if (sandbox->box)
        box_kill(sandbox->box);
    later_schedule(&sandbox->step);
}

size_t sandbox_count(void)
{
    return count;
}

void sandbox_list_workspaces(struct strv *workspaces)
{
    LIST_EACH (sandbox, &sandboxes, struct sandbox, link)
        if (sandbox->view && (!list_empty(&sandbox->visits) || !sandbox->closing))
            strv_add_unique(workspaces, sandbox->view->facts.workspace);
}
