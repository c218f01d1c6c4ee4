#include "daemon/undo/queue.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/core/state.h"

#include <time.h>

#define SLICE_MS 100 /* of saving behind; a command may have to wait for one */
#define PRUNE_EVERY_S 3600
#define PRUNE_GROWTH (64 * MIB)

struct undo_workspace {
    struct link link; /* the least recently used first */
    char *path;
    unsigned holds;
    uint64_t used_at, policy_generation;
    struct link tasks, claims;
    bool busy;

    /* The worker's, while it is busy. */
    struct work work;
    struct undo_task *task; /* or NULL, for saving behind and pruning */
    struct undo_claim *running;
    struct index index;
    time_t pruned_at;
    uint64_t pruned_size;
    bool needs_pruning;
};

static struct link workspaces;
static struct timer *expiry;
static void (*on_backlog)(void);

static struct undo_workspace *workspace_of(struct work *work)
{
    return CONTAINER_OF(work, struct undo_workspace, work);
}

static void close_index(struct work *work)
{
    index_close(&workspace_of(work)->index);
}

static void free_workspace(struct work *work)
{
    struct undo_workspace *workspace = workspace_of(work);
    strv_free(&workspace->index.settings.exclude);
    free(workspace->path);
    free(workspace);
    memory_trim_soon();
}

/* An open index takes five descriptors, so a low limit on those leaves most of them to jobs. */
static void expire(void *unused)
{
    (void)unused;
    const size_t most = min_size(UNDO_IDLE_MAX, this_host->descriptors / 256);
    const uint64_t now = event_now_ms();
    size_t idle = 0;
    LIST_EACH (workspace, &workspaces, struct undo_workspace, link)
        idle += workspace->holds == 0 && !workspace->busy;
    LIST_EACH (workspace, &workspaces, struct undo_workspace, link) {
        if (workspace->holds > 0 || workspace->busy)
            continue;
        if (idle > most || now - workspace->used_at >= UNDO_IDLE_MS) {
            idle--;
            list_remove(&workspace->link);
            workspace->work =
                (struct work){.run = close_index, .done = free_workspace, .background = true};
            worker_submit(&workspace->work);
        } else if (!timer_is_set(expiry)) {
            timer_set(expiry, workspace->used_at + UNDO_IDLE_MS - now);
        }
    }
}

static struct undo_workspace *find(const char *path)
{
    LIST_EACH (workspace, &workspaces, struct undo_workspace, link)
        if (strcmp(workspace->path, path) == 0)
            return workspace;
    return NULL;
}

struct undo_workspace *undo_workspace_get(const char *path)
{
    ASSERT_ON_LOOP();
    struct undo_workspace *found = find(path);
    if (!expiry && !(expiry = timer_new(expire, NULL)))
        return NULL;
    if (!found) {
        if (!(found = calloc(1, sizeof(*found))) || !(found->path = strdup(path))) {
            free(found);
            return NULL;
        }
        found->index =
            (struct index){.workspace = found->path, .state_dir = this_host->own.state_dir};
        found->policy_generation = current_policy_generation() - 1;
    }
    list_remove(&found->link);
    list_append(&workspaces, &found->link);
    found->holds++;
    return found;
}

void undo_workspace_release(struct undo_workspace *workspace)
{
    workspace->used_at = event_now_ms();
    if (--workspace->holds == 0)
        expire(NULL);
}

static void maintain(struct undo_workspace *workspace)
{
    struct index *index = &workspace->index;
    struct error err;
    if (!workspace->needs_pruning) {
        index_save_pending(index, SLICE_MS, &err);
        return;
    }
    store_prune(&index->store, &index->settings);
    store_prune_others(index->state_dir, &index->settings);
    workspace->pruned_at = time(NULL);
    if (index->store.db)
        workspace->pruned_size = store_size(&index->store);
    else
        index_close(index);
}

static void run(struct work *work)
{
    struct undo_workspace *workspace = workspace_of(work);
    struct index *index = &workspace->index;
    if (workspace->task)
        workspace->task->run(workspace->task, index, workspace->running);
    else
        maintain(workspace);
    const uint64_t growth = min_size(PRUNE_GROWTH, index->settings.max_size / 8);
    workspace->needs_pruning = index->store.db && !index->has_pending &&
                               (difftime(time(NULL), workspace->pruned_at) > PRUNE_EVERY_S ||
                                store_size(&index->store) > workspace->pruned_size + growth);
    /* A size that could not be read must not fail the next task. */
    index->store.failure = 0;
}

static void copy_settings(struct undo_workspace *workspace)
{
    const struct undo_settings *settings = policy_undo(current_policy());
    struct undo_settings *own = &workspace->index.settings;
    strv_free(&own->exclude);
    *own = *settings;
    own->exclude = (struct strv){0};
    strv_extend(&own->exclude, &settings->exclude);
    workspace->policy_generation = current_policy_generation();
    workspace->index.rules_changed = true;
    workspace->pruned_at = 0;
}

static void finish(struct work *work);

static void advance(struct undo_workspace *workspace)
{
    struct link *next = list_pop(&workspace->tasks);
    if (!next &&
        (daemon_is_stopping() || !(workspace->index.has_pending || workspace->needs_pruning))) {
        if (on_backlog && index_has_backlog(&workspace->index))
            on_backlog();
        expire(NULL);
        return;
    }
    if (workspace->policy_generation != current_policy_generation())
        copy_settings(workspace);
    workspace->task = next ? CONTAINER_OF(next, struct undo_task, link) : NULL;
    if (workspace->task && workspace->task->ends)
        list_remove(&workspace->task->ends->link);
    workspace->running = NULL;
    LIST_EACH (claim, &workspace->claims, struct undo_claim, link)
        workspace->running = claim;
    if (workspace->running)
        workspace->running->recording.overlapped = workspace->running->overlapped;
    workspace->busy = true;
    workspace->work = (struct work){.run = run, .done = finish};
    worker_submit(&workspace->work);
}

static void finish(struct work *work)
{
    struct undo_workspace *workspace = workspace_of(work);
    struct undo_task *task = workspace->task;
    LIST_EACH (claim, &workspace->claims, struct undo_claim, link)
        if (task && task->cuts)
            claim->recording.id = 0;
    /* It stays busy meanwhile, so that `done` can submit a task or drop the last reference. */
    if (task)
        task->done(task);
    workspace->busy = false;
    advance(workspace);
}

void undo_workspace_submit(struct undo_workspace *workspace, struct undo_task *task)
{
    list_append(&workspace->tasks, &task->link);
    if (!workspace->busy)
        advance(workspace);
}

bool undo_workspace_is_current(const struct undo_workspace *workspace, const struct scope *scope)
{
    return !workspace->busy && workspace->policy_generation == current_policy_generation() &&
           index_is_current(&workspace->index, scope);
}

bool undo_workspace_lags(const char *path, const struct scope *scope)
{
    const struct undo_workspace *workspace = find(path);
    return workspace && !workspace->busy && list_empty(&workspace->claims) &&
           strv_equal(&workspace->index.masked, &scope->masked) &&
           index_has_backlog(&workspace->index);
}

void undo_workspaces_on_backlog(void (*wake)(void))
{
    on_backlog = wake;
}

void undo_workspace_claim(struct undo_workspace *workspace, struct undo_claim *claim)
{
    LIST_EACH (other, &workspace->claims, struct undo_claim, link)
        claim->overlapped = other->overlapped = true;
    list_append(&workspace->claims, &claim->link);
}
