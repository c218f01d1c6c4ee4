/* cache.prune */
#include "daemon/methods/methods.h"

#include "daemon/sandbox/sandbox.h"
#include "daemon/server.h"
#include "proto/params.h"
#include "src/base/json.h"
#include "src/survey/cache.h"
#include "src/survey/written.h"

#include <errno.h>
#include <string.h>

struct chore {
    struct work work;
    struct call call;
    json_t *params; /* holds the workspace's name */
    struct cache_pruning pruning;
    int error;
};

static void prune(struct work *work)
{
    struct chore *chore = CONTAINER_OF(work, struct chore, work);
    if (server.own.cache_dir && !cache_prune(server.own.cache_dir, &chore->pruning))
        chore->error = errno;
    if (server.own.state_dir)
        written_prune(server.own.state_dir);
}

static void finish(struct work *work)
{
    struct chore *chore = CONTAINER_OF(work, struct chore, work);
    struct cache_pruning *pruning = &chore->pruning;
    struct error err;
    chore->call.connection->chores--;
    if (chore->error) {
        error_format(&err, ERROR_EXECUTION,
                     "some caches under %s could not be removed: %s; remove them by hand",
                     server.own.cache_dir, strerror(chore->error));
        call_fail(&chore->call, &err);
    } else {
        call_reply(&chore->call, json_pack("{s:o, s:o}", "removed", json_texts(&pruning->removed),
                                           "in_use", json_texts(&pruning->in_use)));
    }
    strv_free(&pruning->busy);
    strv_free(&pruning->recent);
    strv_free(&pruning->removed);
    strv_free(&pruning->in_use);
    json_decref(chore->params);
    free(chore);
}

bool method_prune(struct call *call, json_t *params, struct error *err)
{
    struct cache_pruning pruning = {0};
    if (!params_prune(params, &pruning.workspace, &pruning.older_than_ms, err))
        return false;
    struct chore *chore = malloc(sizeof(*chore));
    if (!chore)
        return error_no_memory(err);
    sandbox_list_workspaces(&pruning.busy);
    site_list_recent(pruning.older_than_ms, &pruning.recent);
    *chore = (struct chore){.work = {.run = prune, .done = finish, .background = true},
                            .call = *call,
                            .params = json_incref(params),
                            .pruning = pruning};
    call->connection->chores++;
    worker_submit(&chore->work);
    return true;
}
