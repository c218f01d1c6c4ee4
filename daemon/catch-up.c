/* The store is updated for one workspace at a time, by the latest plan, and only while that still
 * says what is masked. */
#include "daemon/catch-up.h"

#include "daemon/core/state.h"
#include "daemon/sandbox/plan-cache.h"
#include "daemon/sandbox/pool.h"
#include "daemon/undo/queue.h"

static uv_async_t changed;
static struct plan *plan; /* NULL unless it is at work */
static struct undo_workspace *workspace;
static struct undo_task task;

static void update(struct undo_task *own, struct index *index, struct undo_claim *running)
{
    struct error err;
    (void)own;
    if (!running)
        index_update(index, &plan->scope, INDEX_BEFORE, NULL, 0, &err);
}

static void on_updated(struct undo_task *own)
{
    (void)own;
    plan_release(&plan);
    undo_workspace_release(workspace);
}

/* Only the latest command's rules will do: others may mask less. */
static bool lags(const struct plan_cache *cache)
{
    return cache->rules.mode == MODE_WORKSPACE_WRITE &&
           undo_workspace_lags(cache->plan->facts.workspace, &cache->plan->scope);
}

static void update_store(void)
{
    struct plan *found = plan || daemon_is_stopping() ? NULL : plan_caches_find(lags);
    if (!found || !(workspace = undo_workspace_get(found->facts.workspace)))
        return;
    plan = plan_hold(found);
    task = (struct undo_task){.run = update, .done = on_updated};
    undo_workspace_submit(workspace, &task);
}

static void on_changed(uv_async_t *handle)
{
    (void)handle;
    pool_note_change();
    update_store();
}

static void wake_loop(void)
{
    uv_async_send(&changed);
}

bool catch_up_start(void)
{
    if (uv_async_init(uv_default_loop(), &changed, on_changed) != 0)
        return false;
    uv_unref((uv_handle_t *)&changed);
    notify_on_change(wake_loop);
    undo_workspaces_on_backlog(wake_loop);
    pool_on_renewal(wake_loop);
    return true;
}
