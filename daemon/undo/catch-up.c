/* One workspace at a time. The plan comes first, since it says what is masked. */
#include "daemon/undo/catch-up.h"

#include "daemon/core/state.h"
#include "daemon/sandbox/plan-cache.h"
#include "daemon/undo/queue.h"

static uv_async_t backlog;
static struct plan_cache *cache; /* NULL unless it is at work */
static struct plan_waiter waiter;
static struct plan *plan;
static struct undo_workspace *workspace;
static struct undo_task task;
static bool updated;

static void update(struct undo_task *own, struct index *index, struct undo_claim *running)
{
    struct error err;
    (void)own;
    updated = !running && index_update(index, &plan->scope, INDEX_BEFORE, NULL, 0, &err);
}

static void release(void)
{
    plan_release(&plan);
    undo_workspace_release(workspace);
    plan_cache_release(cache);
    cache = NULL;
}

static void on_updated(struct undo_task *own)
{
    (void)own;
    release();
    if (updated)
        uv_async_send(&backlog);
}

static void on_planned(struct plan_waiter *own, struct plan *made, const struct error *err)
{
    (void)own, (void)err;
    if (!made || strcmp(made->facts.workspace, undo_workspace_path(workspace)) != 0) {
        release();
        return;
    }
    plan = plan_hold(made);
    task = (struct undo_task){.run = update, .done = on_updated};
    undo_workspace_submit(workspace, &task);
}

/* Only the latest command's rules will do: others may mask less. */
static bool lags(const struct plan_cache *candidate)
{
    return candidate->rules.mode == MODE_WORKSPACE_WRITE &&
           undo_workspace_lags(candidate->plan->facts.workspace, &candidate->plan->scope);
}

static void on_backlog(uv_async_t *handle)
{
    (void)handle;
    if (cache || daemon_is_stopping() || !(cache = plan_cache_find(lags)))
        return;
    if (!(workspace = undo_workspace_get(cache->plan->facts.workspace))) {
        plan_cache_release(cache);
        cache = NULL;
        return;
    }
    waiter.done = on_planned;
    plan_cache_refresh(cache, &waiter);
}

static void wake_loop(void)
{
    uv_async_send(&backlog);
}

bool undo_catch_up_start(void)
{
    if (uv_async_init(uv_default_loop(), &backlog, on_backlog) != 0)
        return false;
    uv_unref((uv_handle_t *)&backlog);
    notify_on_backlog(wake_loop);
    return true;
}
