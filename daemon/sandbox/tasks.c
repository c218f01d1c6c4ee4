/* The mount task and the cleanup task. */
#include "daemon/sandbox/tasks.h"

#include "daemon/core/host.h"
#include "daemon/loop/worker.h"
#include "daemon/sandbox/mask-reads.h"
#include "src/base/path.h"
#include "src/os/fd.h"

#include <string.h>

static bool is_ignore_file(const struct fact *fact)
{
    return fact->origin == ORIGIN_SETTINGS;
}

static struct placeholder *find_held(const struct placeholders *placeholders,
                                     const struct fact *fact)
{
    const size_t length = strlen(fact->path);
    const char *rest = is_ignore_file(fact) ? "/" FACTS_IGNORE_FILE : "";
    for (size_t i = 0; i < placeholders->count; i++) {
        const char *path = placeholders->held[i].path;
        if (strncmp(path, fact->path, length) == 0 && strcmp(path + length, rest) == 0)
            return &placeholders->held[i];
    }
    return NULL;
}

bool placeholders_lack_any(const struct placeholders *placeholders, const struct plan *plan)
{
    for (size_t i = 0; i < plan->facts.count; i++)
        if (plan->facts.items[i].role == FACT_PLACEHOLDER &&
            !find_held(placeholders, &plan->facts.items[i]))
            return true;
    return false;
}

void placeholders_free(struct placeholders *placeholders)
{
    assert(placeholders->count == 0);
    free(placeholders->held);
}

static bool hold(struct placeholders *placeholders, const struct fact *fact, struct error *err)
{
    struct placeholder *held = find_held(placeholders, fact);
    if (held)
        return placeholder_renew(held, err);
    struct placeholder *grown =
        realloc(placeholders->held, (placeholders->count + 1) * sizeof(*grown));
    if (!grown)
        return error_no_memory(err);
    placeholders->held = grown;
    const bool ignore = is_ignore_file(fact);
    AUTO_FREE char *path = ignore ? path_join(fact->path, FACTS_IGNORE_FILE) : strdup(fact->path);
    if (!path)
        return error_no_memory(err);
    if (!placeholder_take(this_host->own.state_dir, path, ignore ? FACTS_IGNORE_TEXT : fact->target,
                          &grown[placeholders->count], err))
        return false;
    placeholders->count++;
    return true;
}

static bool make_mounts(struct mount_task *task, struct placeholders *placeholders)
{
    const struct facts *facts = &task->plan->facts;
    if (task->namespace < 0)
        return error_set(&task->err, ERROR_LIMIT,
                         "the daemon has run out of descriptors; raise its limit on open files");
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_PLACEHOLDER &&
            !hold(placeholders, &facts->items[i], &task->err))
            return false;
    return apply_mounts(task->namespace, mask_reads_descriptor(), &task->plan->mounts, task->pass,
                        &task->report, &task->err);
}

void mount_task_run(struct mount_task *task, struct placeholders *placeholders,
                    struct git_session *git)
{
    ASSERT_ON_WORKER();
    task->ok = make_mounts(task, placeholders) &&
               git_session_update(git, &task->plan->facts, task->namespace, &task->err);
    fd_close(&task->namespace);
}

void cleanup_task_run(struct cleanup_task *task, const struct forbidden *forbidden,
                      struct placeholders *placeholders, struct git_session *git)
{
    ASSERT_ON_WORKER();
    forbidden_evict(forbidden, &task->findings);
    if (git_session_is_open(git)) {
        git_session_settle(git, &task->plan->facts, &task->findings);
        if (task->release)
            git_session_close(git);
    }
    while (task->release && placeholders->count > 0)
        placeholder_release(&placeholders->held[--placeholders->count]);
}
