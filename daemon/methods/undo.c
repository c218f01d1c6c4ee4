/* The methods history, diff, undo, redo and checkpoint. Each first finds its workspace on a worker,
 * and then waits for its turn there. */
#include "daemon/methods/methods.h"

#include "daemon/core/host.h"
#include "daemon/undo/queue.h"
#include "proto/params-undo.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/undo/history.h"
#include "src/undo/revert.h"

#include <errno.h>

struct undo_call {
    struct work work;
    struct undo_task task;
    struct call call;
    enum undo_method method;
    struct undo_params params;
    char *cwd, *root; /* resolved; `root` stays NULL if no workspace has a history */
    struct undo_workspace *workspace;
    json_t *result;
    struct error err;
};

static void answer(struct undo_call *call)
{
    call->call.connection->tasks--;
    if (call->err.code) {
        json_decref(call->result);
        call_fail(&call->call, &call->err);
    } else {
        call_reply(&call->call, call->result);
    }
    if (call->workspace)
        undo_workspace_release(call->workspace);
    undo_params_free(&call->params);
    free(call->cwd);
    free(call->root);
    free(call);
}

/* By its text, since the path may be gone, and without following its last part. */
static bool add_relative(struct undo_call *call, const char *given, struct strv *paths)
{
    const char *cwd = call->params.cwd;
    AUTO_FREE char *joined =
        path_join(call->cwd, path_below(given, cwd) && cwd[1] ? given + strlen(cwd) + 1 : given);
    AUTO_FREE char *path = joined ? path_fold(joined) : NULL;
    if (path && !path_within(path, call->root))
        return error_set(&call->err, ERROR_INVALID_PARAMS,
                         "`path` names %s, which is outside the workspace %s", path, call->root);
    if (path)
        strv_add(paths, path + strlen(call->root) + path_below(path, call->root));
    return (path && !paths->failed) || error_no_memory(&call->err);
}

static json_t *revert(struct undo_call *call, struct index *index, struct undo_claim *running)
{
    const struct undo_params *params = &call->params;
    struct revert_request request = {.redo = call->method == UNDO_METHOD_REDO,
                                     .id = params->since ? params->since : params->id,
                                     .since = params->since != 0,
                                     .dry_run = params->dry_run,
                                     .force = params->force};
    bool ok = true;
    for (size_t i = 0; ok && i < params->paths.count; i++)
        ok = add_relative(call, params->paths.items[i], &request.paths);
    json_t *result =
        ok ? revert_run(index, &request, running ? &running->recording : NULL, &call->err) : NULL;
    strv_free(&request.paths);
    return result;
}

static void run(struct undo_task *task, struct index *index, struct undo_claim *running)
{
    struct undo_call *call = CONTAINER_OF(task, struct undo_call, task);
    struct store *store = &index->store;
    struct recording mark = {.kind = "mark", .command = ""};
    if (call->method == UNDO_METHOD_UNDO || call->method == UNDO_METHOD_REDO) {
        call->result = revert(call, index, running);
        return;
    }
    if (!index_open(index, &call->err) ||
        (call->method == UNDO_METHOD_CHECKPOINT && running &&
         !index_update(index, &running->scope, INDEX_AFTER, &running->recording, UINT32_MAX,
                       &call->err)))
        return;
    store_begin(store);
    if (call->method == UNDO_METHOD_HISTORY) {
        call->result = json_pack("{s:o, s:o}", "workspace", json_text(call->root), "checkpoints",
                                 history_list(store, call->params.limit));
    } else if (call->method == UNDO_METHOD_CHECKPOINT) {
        recording_open(store, &mark);
        call->result = json_pack("{s:o}", "checkpoint", history_id(mark.id));
    } else if (revert_find(store, &call->params.id, &call->err)) {
        call->result = history_diff(store, call->params.id, call->params.offset, call->params.stat);
    }
    store_commit(store, &call->err);
}

static void finish(struct undo_task *task)
{
    answer(CONTAINER_OF(task, struct undo_call, task));
}

/* The nearest directory, from `cwd` up, whose store has a history, or for `any` exists at all. */
static char *find_root(const char *cwd, bool any)
{
    AUTO_FREE char *path = strdup(cwd);
    for (bool more = path != NULL; more; more = path_climb(path)) {
        AUTO_FREE char *directory = store_directory(this_host->own.state_dir, path);
        struct stat info;
        if (directory && lstat(directory, &info) == 0 &&
            (any || store_has_history(this_host->own.state_dir, path)))
            return strdup(path);
    }
    return NULL;
}

static void locate(struct work *work)
{
    struct undo_call *call = CONTAINER_OF(work, struct undo_call, work);
    if (!(call->cwd = realpath(call->params.cwd, NULL))) {
        error_format(&call->err, ERROR_INVALID_PARAMS,
                     "`cwd` cannot be entered: %s: %s; name a directory in the workspace",
                     call->params.cwd, strerror(errno));
        return;
    }
    call->root = find_root(call->cwd, false);
    if (!call->root)
        call->root = find_root(call->cwd, true);
    if (!call->root && call->method == UNDO_METHOD_CHECKPOINT)
        call->root = strdup(call->cwd);
}

static void on_located(struct work *work)
{
    struct undo_call *call = CONTAINER_OF(work, struct undo_call, work);
    if (!call->err.code && call->root && (call->workspace = undo_workspace_get(call->root))) {
        const bool reads = call->method == UNDO_METHOD_HISTORY || call->method == UNDO_METHOD_DIFF;
        call->task =
            (struct undo_task){.run = run, .done = finish, .cuts = !reads && !call->params.dry_run};
        undo_workspace_submit(call->workspace, &call->task);
        return;
    }
    if (!call->err.code && !call->root && call->method == UNDO_METHOD_HISTORY)
        call->result = json_pack("{s:n, s:[]}", "workspace", "checkpoints");
    else if (!call->err.code && !call->root)
        error_format(&call->err, ERROR_NOT_FOUND,
                     "no command has changed %s or a directory above it, so it has no history",
                     call->cwd);
    answer(call);
}

static bool start(struct call *from, json_t *params, enum undo_method method, struct error *err)
{
    struct undo_params parsed;
    if (!params_undo(params, method, &parsed, err))
        return false;
    struct undo_call *call = this_host->own.state_dir ? malloc(sizeof(*call)) : NULL;
    if (!call) {
        undo_params_free(&parsed);
        return this_host->own.state_dir
                   ? error_no_memory(err)
                   : error_set(err, ERROR_EXECUTION,
                               "sbxd has no state directory; set HOME or XDG_STATE_HOME for it");
    }
    *call = (struct undo_call){.work = {.run = locate, .done = on_located, .background = true},
                               .call = *from,
                               .method = method,
                               .params = parsed};
    from->connection->tasks++;
    worker_submit(&call->work);
    return true;
}

bool method_history(struct call *call, json_t *params, struct error *err)
{
    return start(call, params, UNDO_METHOD_HISTORY, err);
}

bool method_diff(struct call *call, json_t *params, struct error *err)
{
    return start(call, params, UNDO_METHOD_DIFF, err);
}

bool method_undo(struct call *call, json_t *params, struct error *err)
{
    return start(call, params, UNDO_METHOD_UNDO, err);
}

bool method_redo(struct call *call, json_t *params, struct error *err)
{
    return start(call, params, UNDO_METHOD_REDO, err);
}

bool method_checkpoint(struct call *call, json_t *params, struct error *err)
{
    return start(call, params, UNDO_METHOD_CHECKPOINT, err);
}
