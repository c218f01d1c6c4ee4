/* Every event only notes what has happened and schedules `advance`, which decides what is next. */
#include "daemon/sandbox/sandbox-parts.h"

#include "daemon/sandbox/gateway.h"
#include "daemon/sandbox/pool.h"
#include "daemon/server.h"

#include <stdio.h>

static struct link sandboxes;
static size_t count;

void visit_set_phase(struct visit *visit, enum visit_phase phase)
{
    visit->phase = phase;
    visit->served = visit->prepared = false;
    later_schedule(&visit->sandbox->step);
}

struct visit *visit_first_in(const struct sandbox *sandbox, enum visit_phase phase)
{
    LIST_EACH (visit, &sandbox->visits, struct visit, link)
        if (visit->phase == phase)
            return visit;
    return NULL;
}

void visit_refuse(struct visit *visit, const struct error *err)
{
    list_remove(&visit->waiter.link);
    if (!visit->refusal && (visit->refusal = malloc(sizeof(*err))))
        *visit->refusal = *err;
    visit_set_phase(visit, VISIT_REFUSED);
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
    visit_set_phase(visit, VISIT_LEFT);
}

static bool is_occupied(const struct sandbox *sandbox)
{
    return sandbox->remains || visit_first_in(sandbox, VISIT_INSIDE);
}

static bool needs_tidying(const struct sandbox *sandbox, bool release)
{
    return sandbox->holdings.forbidden.count > 0 || (release && sandbox->holdings.guard_count > 0);
}

static void advance_leaving(struct sandbox *sandbox, struct visit *visit)
{
    const bool release = !is_occupied(sandbox) && !visit_first_in(sandbox, VISIT_ENTERING);
    if (!sandbox_is_shared(sandbox))
        gateway_close(sandbox);
    if (!visit->prepared && needs_tidying(sandbox, release)) {
        LIST_EACH (other, &sandbox->visits, struct visit, link)
            other->served = other->phase == VISIT_LEAVING;
        sandbox_start_upkeep(sandbox, (struct upkeep){.release = release, .namespace = -1});
    } else if (visit->admitted && visit->view->confinement != CONFINEMENT_NONE) {
        visit_set_phase(visit, VISIT_REVIEWING);
        visit->waiter.done = on_reviewed;
        site_refresh(sandbox->site, &visit->waiter);
    } else {
        visit_set_phase(visit, VISIT_LEFT);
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
    if (sandbox->box && !sandbox_is_shared(sandbox) && !sandbox->fault.code && !sandbox->remains) {
        box_retire(sandbox->box);
        sandbox->box = NULL;
    }
    if (sandbox->box) {
        box_close(sandbox->box);
        return;
    }
    LIST_EACH (visit, &sandbox->visits, struct visit, link)
        if (visit->phase <= VISIT_INSIDE)
            visit_refuse(visit, &sandbox->fault);
    if (!list_empty(&sandbox->visits))
        return;
    if (needs_tidying(sandbox, true))
        sandbox_start_upkeep(sandbox, (struct upkeep){.release = true, .namespace = -1});
    else
        destroy(sandbox);
}

static void deliver_events(struct sandbox *sandbox)
{
    LIST_EACH (visit, &sandbox->visits, struct visit, link) {
        struct error starved;
        if (visit->phase == VISIT_REFUSED) {
            visit_set_phase(visit, VISIT_FAILED);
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
                          view_has_mounts(sandbox->view) && is_occupied(sandbox);
    if (guarding)
        site_listen(sandbox->site, &sandbox->listener);
    else
        site_unlisten(sandbox->site, &sandbox->listener);

    struct visit *visit = NULL;
    if (!(ending && sandbox->box) && (visit = visit_first_in(sandbox, VISIT_LEAVING)))
        advance_leaving(sandbox, visit);
    else if (ending)
        advance_ending(sandbox);
    else if ((visit = visit_first_in(sandbox, VISIT_ENTERING)))
        sandbox_advance_entering(sandbox, visit);
    else if (guarding && sandbox->fitted_at != sandbox->site->touched)
        sandbox_start_fit(sandbox, sandbox->view, APPLY_RESTORE);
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
    visit_survey(visit);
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
    visit_set_phase(visit, VISIT_LEAVING);
}

void sandbox_abandon(struct visit *visit)
{
    struct sandbox *sandbox = visit->sandbox;
    if (!sandbox)
        return;
    if (!sandbox_is_shared(sandbox) && visit->admitted) {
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
