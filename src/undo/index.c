/* Decides which paths to compare; walk.c compares them. */
#include "src/undo/walk.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>

#define FOR_LISTING (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define PENDING_BATCH 512

int index_open_root(const struct index *index)
{
    AUTO_CLOSE int parent = file_open_parent(index->workspace);
    return parent < 0 ? -1 : openat(parent, path_name(index->workspace), FOR_LISTING);
}

int index_open_parent(int root, const char *path)
{
    char name[NAME_MAX + 1];
    int directory = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; directory >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        AUTO_CLOSE int parent = directory;
        snprintf(name, sizeof(name), "%.*s", (int)(slash - path), path);
        directory = openat(parent, name, FOR_LISTING);
    }
    return directory;
}

void recording_open(struct store *store, struct recording *recording)
{
    if (recording->id)
        return;
    store_run(store, "INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, NULL)", "itti",
              (int64_t)time(NULL), recording->kind, recording->command,
              (int64_t)recording->overlapped);
    recording->id = store->failure ? 0 : sqlite3_last_insert_rowid(store->db);
}

void recording_add(struct store *store, struct recording *recording, const char *path,
                   const struct entry *old, const struct entry *new)
{
    if (walk_is_closed(recording->closed, path) ||
        (old->mode == 0 && strcmp(recording->kind, "unattended") == 0))
        return;
    recording_open(store, recording);
    sqlite3_stmt *rows =
        store_query(store,
                    "SELECT old_mode, old_content, old_hash, old_stamp FROM changes "
                    "WHERE checkpoint = ? AND path = ?",
                    "it", recording->id, path);
    const struct entry first = store_next(store, rows) ? store_entry(rows, 0) : *old;
    sqlite3_reset(rows);
    if (entry_same(&first, new))
        store_run(store, "DELETE FROM changes WHERE checkpoint = ? AND path = ?", "it",
                  recording->id, path);
    else
        store_run(store, "REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "itee",
                  recording->id, path, &first, new);
}

bool index_open(struct index *index, struct error *err)
{
    struct stat info;
    if (index->store.db && fstat(index->store.lock, &info) == 0 && info.st_nlink > 0)
        return true;
    index_close(index);
    index->dirty = json_object();
    index->ignore = json_object();
    index->notify = notify_new();
    return ((index->dirty && index->ignore) || error_no_memory(err)) &&
           store_open(&index->store, index->state_dir, index->workspace, err);
}

void index_close(struct index *index)
{
    store_close(&index->store);
    notify_free(index->notify);
    json_decref(index->dirty);
    json_decref(index->ignore);
    strv_free(&index->closed);
    strv_free(&index->masked);
    *index = (struct index){
        .workspace = index->workspace, .state_dir = index->state_dir, .settings = index->settings};
}

bool index_is_current(const struct index *index, const struct scope *scope)
{
    return index->state == INDEX_WATCHED && !index->has_links && !index->has_pending &&
           json_object_size(index->dirty) == 0 && index->root_inode == scope->root_inode &&
           strv_equal(&index->closed, &scope->closed) &&
           strv_equal(&index->masked, &scope->masked) && notify_is_quiet(index->notify);
}

/* Something in an ignored directory counts as that directory. If a parent is gone or new, that
 * parent is being compared whole. */
static void compare_one(struct walk *walk, int root, const char *path, bool suspect, bool deep)
{
    char parent[PATH_MAX];
    const char *name = path_name(path);
    if (walk_is_closed(walk->closed, path))
        return;
    snprintf(parent, sizeof(parent), "%.*s", name > path ? (int)(name - path - 1) : 0, path);
    const struct entry holder =
        *parent ? index_entry(walk->index, parent) : (struct entry){.mode = S_IFDIR};
    if (!S_ISDIR(holder.mode))
        return;
    const char *compared = holder.content == CONTENT_IGNORED ? parent : path;
    AUTO_CLOSE int directory = index_open_parent(root, compared);
    if (directory >= 0)
        walk_path(walk, directory, compared, suspect, deep);
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void list_paths(struct store *store, sqlite3_stmt *rows, struct strv *paths)
{
    while (store_next(store, rows))
        strv_addf(paths, "%s%s%s", store_text(rows, 0), *store_text(rows, 0) ? "/" : "",
                  store_text(rows, 1));
    if (paths->failed)
        store->failure = SQLITE_NOMEM;
}

/* Parents come first. inotify reports a write only under the name that was used. */
static void compare_dirty(struct walk *walk, int root, json_t *dirty)
{
    struct store *store = &walk->index->store;
    AUTO_STRV struct strv paths = {0};
    for (void *at = json_object_iter(dirty); at; at = json_object_iter_next(dirty, at))
        strv_add(&paths, json_object_iter_key(at));
    if (walk->index->has_links)
        list_paths(store,
                   store_query(store, "SELECT directory, name FROM files WHERE links > 1", ""),
                   &paths);
    if (paths.failed)
        store->failure = SQLITE_NOMEM;
    if (paths.count > 0)
        qsort(paths.items, paths.count, sizeof(char *), compare_items);
    for (size_t i = 0; i < paths.count; i++) {
        const json_t *deep = json_object_get(dirty, paths.items[i]);
        compare_one(walk, root, paths.items[i], deep != NULL, json_is_true(deep));
    }
}

static bool has_open_links(struct index *index)
{
    AUTO_STRV struct strv paths = {0};
    list_paths(&index->store,
               store_query(&index->store, "SELECT directory, name FROM files WHERE links > 1", ""),
               &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (!walk_is_closed(&index->closed, paths.items[i]))
            return true;
    return false;
}

/* An edited .gitignore counts from the next command on. */
static void note_ignore_files(struct walk *walk, json_t *dirty, bool *complete)
{
    for (void *at = json_object_iter(dirty); at; at = json_object_iter_next(dirty, at)) {
        const char *path = json_object_iter_key(at);
        if (strcmp(path_name(path), ".gitignore") != 0 || walk_is_closed(walk->closed, path))
            continue;
        if (walk->moment == INDEX_BEFORE)
            *complete = false;
        else
            json_object_set_new_nocheck(walk->index->dirty, path, json_false());
    }
}

static void compare(struct walk *walk, int root, const struct scope *scope)
{
    struct index *index = walk->index;
    AUTO_JSON json_t *dirty = index->dirty;
    index->dirty = json_object();
    bool complete = notify_read(index->notify, dirty) && index->state == INDEX_WATCHED &&
                    index->root_inode == scope->root_inode;
    note_ignore_files(walk, dirty, &complete);
    /* What was closed to the last command has not been kept up. */
    for (size_t i = 0; i < index->closed.count; i++)
        if (!walk_is_closed(&scope->closed, index->closed.items[i]))
            complete &=
                json_object_set_new_nocheck(dirty, index->closed.items[i], json_true()) == 0;
    if (complete)
        compare_dirty(walk, root, dirty);
    /* Nothing reports the first name of a file that has been given a second. */
    const bool sweeps = !complete || walk->found_link;
    if (sweeps)
        walk_directory(walk, root, "", false);
    const bool rescoped = !strv_equal(&index->closed, &scope->closed);
    if (rescoped) {
        strv_free(&index->closed);
        strv_extend(&index->closed, &scope->closed);
    }
    strv_free(&index->masked);
    strv_extend(&index->masked, &scope->masked);
    if (sweeps || rescoped || index->has_links)
        index->has_links = has_open_links(index);
    if (index->closed.failed || index->masked.failed || !index->dirty)
        index->store.failure = SQLITE_NOMEM;
}

bool index_update(struct index *index, const struct scope *scope, enum index_moment moment,
                  struct recording *recording, uint64_t save_ms, struct error *err)
{
    if (!index_open(index, err))
        return false;
    AUTO_CLOSE int root = index_open_root(index);
    if (root < 0) {
        error_format(err, ERROR_EXECUTION,
                     "%s cannot be read (%s); once it can, the next command records what changed",
                     index->workspace, strerror(errno));
        index_close(index);
        return false;
    }
    /* A job that died with its daemon may have made these changes, so they are kept too. */
    struct recording unattended = {.kind = "unattended", .command = ""};
    const int64_t id = recording ? recording->id : 0;
    store_begin(&index->store);
    /* Pruning may have taken the checkpoint of a long job. */
    if (id && !store_number(
                  &index->store,
                  store_query(&index->store, "SELECT 1 FROM checkpoints WHERE id = ?", "i", id)))
        recording->id = 0;
    struct walk walk = walk_begin(index, save_ms);
    walk.moment = moment;
    walk.closed = &scope->closed;
    walk.recording = !recording && index->state == INDEX_UNREAD ? &unattended : recording;
    index->has_pending |= index->state == INDEX_UNREAD;
    compare(&walk, root, scope);
    index->root_inode = scope->root_inode;
    if (store_commit(&index->store, err)) {
        index->state = INDEX_WATCHED;
        return true;
    }
    if (recording)
        recording->id = id;
    index_close(index);
    return false;
}

void index_refresh(struct index *index, int root, const struct strv *paths,
                   struct recording *recording)
{
    struct walk walk = walk_begin(index, UINT32_MAX);
    walk.recording = recording;
    walk.shallow = true;
    for (size_t i = 0; i < paths->count; i++) {
        char way[PATH_MAX];
        const char *path = paths->items[i];
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
            snprintf(way, sizeof(way), "%.*s", (int)(slash - path), path);
            if (i == 0 || !path_within(paths->items[i - 1], way))
                compare_one(&walk, root, way, false, false);
        }
        compare_one(&walk, root, path, true, false);
    }
}

bool index_save_pending(struct index *index, uint64_t ms, struct error *err)
{
    if (!index->has_pending)
        return true;
    struct store *store = &index->store;
    AUTO_CLOSE int root = index_open_root(index);
    struct walk walk = walk_begin(index, ms);
    while (index->has_pending && !walk_is_late(&walk)) {
        AUTO_STRV struct strv paths = {0};
        store_begin(store);
        list_paths(store,
                   store_query(store,
                               "SELECT directory, name FROM files INDEXED BY pending WHERE content "
                               "= 1 ORDER BY mtime DESC LIMIT ?",
                               "i", (int64_t)PENDING_BATCH),
                   &paths);
        size_t done = 0;
        for (; done < paths.count && (done == 0 || !walk_is_late(&walk)); done++) {
            AUTO_CLOSE int directory = index_open_parent(root, paths.items[done]);
            walk_save_pending(&walk, directory, paths.items[done]);
        }
        index->has_pending = done < paths.count || done == PENDING_BATCH;
        if (!store_commit(store, err)) {
            index_close(index);
            return false;
        }
    }
    return true;
}
