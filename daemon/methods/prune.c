/* The cache.prune method. */
#include "daemon/methods/methods.h"

#include "daemon/core/host.h"
#include "daemon/sandbox/sandbox.h"
#include "proto/params.h"
#include "src/base/json.h"
#include "src/survey/cache.h"
#include "src/survey/written.h"

#include <errno.h>
#include <string.h>

struct prune_task {
    struct work work;
    struct call call;
    json_t *params; /* holds the workspace's name */
    struct cache_pruning pruning;
    int error;
};

static void prune(struct work *work)
{
    struct prune_task *task = CONTAINER_OF(work, struct prune_task, work);
    if (this_host->own.cache_dir && !cache_prune(this_host->own.cache_dir, &task->pruning))
        task->error = errno;
    if (this_host->own.state_dir)
        written_prune(this_host->own.state_dir);
}

static void finish(struct work *work)
{
    struct prune_task *task = CONTAINER_OF(work, struct prune_task, work);
    struct cache_pruning *pruning = &task->pruning;
    struct error err;
    task->call.connection->tasks--;
    if (task->error) {
        error_format(&err, ERROR_EXECUTION,
                     "some caches under %s could not be removed: %s; remove them by hand",
                     this_host->own.cache_dir, strerror(task->error));
        call_fail(&task->call, &err);
    } else {
        call_reply(&task->call, json_pack("{s:o, s:o}", "removed", json_texts(&pruning->removed),
                                          "in_use", json_texts(&pruning->in_use)));
    }
    strv_free(&pruning->busy);
    strv_free(&pruning->recent);
    strv_free(&pruning->removed);
    strv_free(&pruning->in_use);
    json_decref(task->params);
    free(task);
}

bool method_prune(struct call *call, json_t *params, struct error *err)
{
    struct cache_pruning pruning = {0};
    if (!params_prune(params, &pruning.workspace, &pruning.older_than_ms, err))
        return false;
    struct prune_task *task = malloc(sizeof(*task));
    if (!task)
        return error_no_memory(err);
    sandbox_list_workspaces(&pruning.busy);
    plan_caches_list_recent(pruning.older_than_ms, &pruning.recent);
    *task = (struct prune_task){.work = {.run = prune, .done = finish, .background = true},
                                .call = *call,
                                .params = json_incref(params),
                                .pruning = pruning};
    call->connection->tasks++;
    worker_submit(&task->work);
    return true;
}
