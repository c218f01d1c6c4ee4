/* The mount task and the cleanup task. */
#include "daemon/sandbox/tasks.h"

#include "daemon/core/host.h"
#include "daemon/loop/worker.h"
#include "daemon/sandbox/mask-reads.h"
#include "src/base/path.h"
#include "src/enforce/evict.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/reading.h"

#include <fcntl.h>
#include <string.h>

#ifdef O_PATH
#define FOR_IDENTITY (O_PATH | O_NOFOLLOW | O_CLOEXEC)
#else
#define FOR_IDENTITY (O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)
#endif

static struct held_placeholder *find_held(const struct placeholders *placeholders,
                                          const struct fact *fact)
{
    for (size_t i = 0; i < placeholders->count; i++)
        if (strcmp(placeholders->held[i].name, fact->path) == 0)
            return &placeholders->held[i];
    return NULL;
}

bool placeholders_lack_any(const struct placeholders *placeholders, const struct plan *plan)
{
    for (size_t i = 0; i < plan->facts.count; i++) {
        if (plan->facts.items[i].role != FACT_PLACEHOLDER)
            continue;
        const struct held_placeholder *held = find_held(placeholders, &plan->facts.items[i]);
        if (!held || held->is_lost)
            return true;
    }
    return false;
}

void placeholders_free(struct placeholders *placeholders)
{
    assert(placeholders->count == 0);
    free(placeholders->held);
    findings_free(&placeholders->evictions);
}

/* The length of the innermost writable directory above `path`. */
static size_t root_length(const struct facts *facts, const char *path)
{
    size_t length = 0;
    for (const struct fact *root = facts->items; root < facts->items + facts->count; root++)
        if (root->role == FACT_WRITABLE && path_below(path, root->path) &&
            strlen(root->path) > length)
            length = strlen(root->path);
    return length;
}

static struct held_placeholder *take(struct placeholders *placeholders, const struct facts *facts,
                                     const struct fact *fact, struct error *err)
{
    const bool setting = fact->origin == ORIGIN_SETTINGS;
    AUTO_FREE char *name = strdup(fact->path);
    AUTO_FREE char *path = setting ? path_join(fact->path, FACTS_IGNORE_FILE) : strdup(fact->path);
    struct held_placeholder *grown =
        name && path ? realloc(placeholders->held, (placeholders->count + 1) * sizeof(*grown))
                     : NULL;
    if (!grown) {
        error_no_memory(err);
        return NULL;
    }
    placeholders->held = grown;
    struct held_placeholder *held = &grown[placeholders->count];
    *held = (struct held_placeholder){.original = -1, .is_setting = setting};
    if (!placeholder_take(this_host->own.state_dir, path, root_length(facts, path),
                          setting ? FACTS_IGNORE_TEXT : fact->target, &held->placeholder, err))
        return NULL;
    held->name = name;
    name = NULL;
    placeholders->count++;
    return held;
}

static bool hold(struct placeholders *placeholders, const struct facts *facts,
                 const struct fact *fact, struct error *err)
{
    struct held_placeholder *held = find_held(placeholders, fact);
    if (held ? !placeholder_renew(&held->placeholder, err)
             : !(held = take(placeholders, facts, fact, err)))
        return false;
    fd_close(&held->original);
    held->original = open(held->name, FOR_IDENTITY);
    if (held->original < 0)
        reading_note(held->name);
    held->is_wanted = true;
    held->is_lost = false;
    return true;
}

static void release_last(struct placeholders *placeholders)
{
    struct held_placeholder *held = &placeholders->held[--placeholders->count];
    fd_close(&held->original);
    placeholder_release(&held->placeholder);
    free(held->name);
}

/* Renaming over a file is how the host fills it, so only a directory has to stay the same one. */
static bool has_gone(const struct held_placeholder *held)
{
    struct stat then;
    struct stat now;
    if (held->original < 0)
        return false;
    if (!reading_stat(held->name, &now) || fstat(held->original, &then) != 0)
        return true;
    return S_ISDIR(then.st_mode) && (then.st_ino != now.st_ino || then.st_dev != now.st_dev);
}

/* False once the host has removed or replaced each writable directory above `path`. What is there
 * now, such as a new clone, no command of this sandbox can have made. */
static bool is_in_reach(const struct facts *facts, const char *path)
{
    bool has_root = false;
    struct stat info;
    for (const struct fact *root = facts->items; root < facts->items + facts->count; root++) {
        if (root->role != FACT_WRITABLE || !path_below(path, root->path))
            continue;
        if (reading_stat(root->path, &info) && (uint64_t)info.st_dev == root->device &&
            info.st_ino == root->inode)
            return true;
        has_root = true;
    }
    return !has_root;
}

static bool is_occupied(const struct held_placeholder *held)
{
    struct stat info;
    return reading_stat(held->name, &info) &&
           !(held->is_setting ? file_holds_only(held->name, FACTS_IGNORE_FILE)
                              : file_is_placeholder(held->name, held->placeholder.text));
}

/* Returns whether something stood in the place of a lost placeholder. */
static bool evict_if_lost(struct held_placeholder *held, const struct facts *facts,
                          struct findings *findings)
{
    held->is_lost = held->is_wanted && (held->is_lost || has_gone(held));
    held->was_lost |= held->is_lost;
    if (!held->was_lost || !is_occupied(held) || !is_in_reach(facts, held->name))
        return false;
    if (held->is_setting)
        evict_setting(held->name, this_host->own.state_dir, findings);
    else
        evict_path(held->name, findings);
    return true;
}

static bool make_mounts(struct mount_task *task, struct placeholders *placeholders)
{
    const struct facts *facts = &task->plan->facts;
    if (task->namespace < 0)
        return error_set(&task->err, ERROR_LIMIT,
                         "the daemon has run out of descriptors; raise its limit on open files");
    for (size_t i = 0; i < placeholders->count; i++) {
        struct held_placeholder *held = &placeholders->held[i];
        /* The name is held again after an eviction, or a command could cause any number. */
        const bool evicted = evict_if_lost(held, facts, &placeholders->evictions);
        if (evicted && !placeholder_renew(&held->placeholder, &task->err))
            return false;
        held->is_wanted &= evicted || task->pass == APPLY_RESTORE;
    }
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++)
        if (fact->role == FACT_PLACEHOLDER &&
            (task->pass != APPLY_RESTORE || !find_held(placeholders, fact)) &&
            !hold(placeholders, facts, fact, &task->err))
            return false;
    return apply_mounts(task->namespace, mask_reads_descriptor(), &task->plan->mounts, task->pass,
                        &task->report, &task->err);
}

void mount_task_run(struct mount_task *task, struct placeholders *placeholders,
                    struct git_session *git)
{
    ASSERT_ON_WORKER();
    reading_begin();
    task->ok = make_mounts(task, placeholders) &&
               git_session_update(git, &task->plan->facts, task->namespace, &task->err) &&
               reading_check("the sandbox's rules could not be applied", &task->err);
    fd_close(&task->namespace);
}

void cleanup_task_run(struct cleanup_task *task, const struct forbidden *forbidden,
                      struct placeholders *placeholders, struct git_session *git)
{
    ASSERT_ON_WORKER();
    reading_begin();
    forbidden_evict(forbidden, &task->findings);
    findings_merge(&task->findings, &placeholders->evictions);
    findings_free(&placeholders->evictions);
    for (size_t i = 0; i < placeholders->count; i++)
        evict_if_lost(&placeholders->held[i], &task->plan->facts, &task->findings);
    git_session_settle(git, &task->plan->facts, &task->findings);
    struct error err;
    if (!reading_check("what the command left there was not checked, so look at it before you "
                       "run git or an agent there",
                       &err))
        findings_warn(&task->findings, "unprotected", err.text);
    if (task->release && git_session_is_open(git))
        git_session_close(git);
    while (task->release && placeholders->count > 0)
        release_last(placeholders);
}
