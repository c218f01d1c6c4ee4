/* A missing workspace may be on a disk that is not mounted, or may be renamed back or restored by
 * undo. So STATE/missing-v1 has a symlink for each, named by a hash of its path, whose mtime says
 * since when every pass has found it missing. Losing one only starts its count again. */
#include "daemon/sandbox/auto-prune.h"

#include "daemon/core/grants-file.h"
#include "daemon/core/host.h"
#include "daemon/core/log.h"
#include "daemon/core/state.h"
#include "daemon/loop/worker.h"
#include "daemon/sandbox/sandbox.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/base/text.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/reading.h"
#include "src/survey/cache.h"
#include "src/survey/made.h"
#include "src/survey/written.h"
#include "src/undo/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define MISSING_DIR "missing-v1"
#define PASS_EVERY_S 3600
#define DAY_S (24 * 3600)
#define SHORT_DAYS 14 /* for what can be made again */
#define LONG_DAYS 180 /* for what cannot */

/* As in client/agent/state.h. */
#define SESSION_PREFIX "sbx-session."
#define SESSION_LOCK "running"

struct pass {
    struct work work;
    const char *state_dir;
    char *missing_dir;
    struct strv busy;
    json_t *missing; /* the names of the links that this pass has needed, as keys */
    unsigned days;   /* for the kind of record that is being pruned */
    size_t caches, grants;
};

static bool is_running;

static bool is_older(const char *path, unsigned days)
{
    struct stat info;
    return lstat(path, &info) == 0 && difftime(time(NULL), info.st_mtime) > (double)days * DAY_S;
}

static void for_each_entry(struct pass *pass, const char *name,
                           void (*visit)(struct pass *pass, const char *path))
{
    AUTO_FREE char *directory = path_join(pass->state_dir, name);
    DIR *listing = directory ? reading_open(directory) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = reading_next(listing, directory));) {
        AUTO_FREE char *path = entry->d_name[0] == '.' ? NULL : path_join(directory, entry->d_name);
        if (path)
            visit(pass, path);
    }
    closedir(listing);
}

/* The link whose age says how long `path` has been missing. NULL if memory runs out. */
static char *missing_link(const char *state_dir, const char *path)
{
    char hash[SHA256_HEX_SIZE];
    struct buf link = {0};
    sha256_hex(path, strlen(path), hash);
    buf_printf(&link, "%s/" MISSING_DIR "/%s", state_dir, hash);
    return buf_take(&link);
}

static bool is_long_missing(const char *path, void *context)
{
    struct pass *pass = context;
    struct stat info;
    if (lstat(path, &info) == 0 || (errno != ENOENT && errno != ENOTDIR) ||
        strv_contains(&pass->busy, path))
        return false;
    AUTO_FREE char *link = missing_link(pass->state_dir, path);
    if (!link)
        return false;
    json_object_set_new(pass->missing, path_name(link), json_true());
    return file_make_directories(pass->missing_dir) && symlink(path, link) != 0 &&
           is_older(link, pass->days);
}

/* While undo can put a workspace's links back, its path must stay distrusted. */
static bool is_past_undo(const char *path, void *context)
{
    const struct pass *pass = context;
    if (!is_long_missing(path, context))
        return false;
    AUTO_FREE char *store = store_directory(pass->state_dir, path);
    return store && access(store, F_OK) != 0 && errno == ENOENT;
}

static void prune_caches(struct pass *pass, const char *root)
{
    struct cache_pruning pruning = {.older_than_ms = (uint64_t)pass->days * (uint64_t)DAY_S * 1000,
                                    .may_go = is_long_missing,
                                    .context = pass};
    cache_prune(root, &pruning); /* the next pass retries what is left */
    pass->caches += pruning.removed.count;
    strv_free(&pruning.removed);
}

static void prune_made_mark(struct pass *pass, const char *mark)
{
    char path[PATH_MAX] = "";
    if (readlink(mark, path, sizeof(path) - 1) > 0 &&
        (is_long_missing(path, pass) ||
         (is_older(mark, SHORT_DAYS) && made_is_replaced(pass->state_dir, mark, path))))
        unlink(mark);
}

static void prune_session(struct pass *pass, const char *directory)
{
    (void)pass;
    if (!text_starts_with(path_name(directory), SESSION_PREFIX))
        return;
    AUTO_FREE char *path = path_join(directory, SESSION_LOCK);
    AUTO_CLOSE int lock = path ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (lock < 0 ? errno == ENOENT && is_older(directory, LONG_DAYS)
                 : is_older(directory, SHORT_DAYS) && flock(lock, LOCK_EX | LOCK_NB) == 0)
        file_remove_tree(directory);
}

static bool drop_grants(json_t *workspaces, void *context, struct error *err)
{
    (void)err;
    const char *workspace = NULL;
    json_t *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe(workspaces, next, workspace, entry)
    {
        if (is_long_missing(workspace, context))
            json_object_del(workspaces, workspace);
    }
    return true;
}

/* The file is rewritten only if a trial on a copy drops something. */
static void prune_grants(struct pass *pass)
{
    struct grants_reading trial = {0};
    grants_file_read(&trial);
    const size_t before = json_object_size(trial.workspaces);
    drop_grants(trial.workspaces, pass, &trial.err);
    const size_t dropped = before - json_object_size(trial.workspaces);
    if (dropped > 0 && grants_file_edit(drop_grants, pass, &trial.err))
        pass->grants = dropped;
    json_decref(trial.workspaces);
}

static void prune_missing_link(struct pass *pass, const char *link)
{
    if (!json_object_get(pass->missing, path_name(link)))
        unlink(link);
}

static void run(struct work *work)
{
    struct pass *pass = CONTAINER_OF(work, struct pass, work);
    pass->days = SHORT_DAYS;
    if (this_host->own.cache_dir)
        prune_caches(pass, this_host->own.cache_dir);
    pass->days = LONG_DAYS;
    for_each_entry(pass, "private-v1", prune_caches);
    for_each_entry(pass, "made", prune_made_mark);
    for_each_entry(pass, "agents", prune_session);
    written_prune_some(pass->state_dir, is_past_undo, pass);
    prune_grants(pass);
    for_each_entry(pass, MISSING_DIR, prune_missing_link);
}

static void finish(struct work *work)
{
    struct pass *pass = CONTAINER_OF(work, struct pass, work);
    if (pass->caches + pass->grants > 0)
        log_line(LOG_INFO,
                 "pruned what was kept for missing workspaces: %zu caches and private "
                 "directories, and %zu sets of grants",
                 pass->caches, pass->grants);
    strv_free(&pass->busy);
    json_decref(pass->missing);
    free(pass->missing_dir);
    is_running = false;
}

void auto_prune_note_present(const char *workspace)
{
    ASSERT_ON_WORKER();
    const char *state_dir = this_host->own.state_dir;
    AUTO_FREE char *link = state_dir ? missing_link(state_dir, workspace) : NULL;
    if (link)
        unlink(link);
}

void auto_prune_if_due(void)
{
    ASSERT_ON_LOOP();
    static struct pass pass;
    static time_t started;
    const time_t now = time(NULL);
    const char *state_dir = this_host->own.state_dir;
    if (is_running || (now >= started && now - started < PASS_EVERY_S) || !state_dir ||
        daemon_is_stopping())
        return;
    started = now;
    is_running = true;
    pass = (struct pass){.work = {.run = run, .done = finish, .background = true},
                         .state_dir = state_dir,
                         .missing_dir = path_join(state_dir, MISSING_DIR),
                         .missing = json_object()};
    sandbox_list_workspaces(&pass.busy);
    if (pass.missing_dir && pass.missing && !pass.busy.failed)
        worker_submit(&pass.work);
    else
        finish(&pass.work);
}
