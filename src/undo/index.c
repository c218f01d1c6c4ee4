/* Decides which paths to compare; walk.c compares them. */
#include "src/undo/walk.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/undo/unfinished.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>

#define FOR_LISTING (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define PENDING_BATCH 2048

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
    struct store *store = &index->store;
    if (!store_open(store, index->state_dir, index->workspace, err))
        return false;
    store_begin(store);
    for (sqlite3_stmt *rows = store_query(store, "SELECT path FROM masks ORDER BY path", "");
         store_next(store, rows);)
        strv_add(&index->masked, store_text(rows, 0));
    if (store_commit(store, err) && (!index->masked.failed || error_no_memory(err)))
        return true;
    index_close(index);
    return false;
}

static void close_root(struct index_root *root)
{
    tree_close(&root->tree);
    free(root->path);
    *root = (struct index_root){0};
}

void index_close(struct index *index)
{
    store_close(&index->store);
    for (size_t i = 0; i < ROOT_COUNT; i++)
        close_root(&index->roots[i]);
    ignored_free(&index->ignored);
    strv_free(&index->closed);
    strv_free(&index->masked);
    *index = (struct index){
        .workspace = index->workspace, .state_dir = index->state_dir, .settings = index->settings};
}

static bool root_is_at(const struct index_root *root, const char *path)
{
    return root->path && path ? strcmp(root->path, path) == 0 : !root->path && !path;
}

static bool root_is_current(const struct index_root *root, const char *path)
{
    return root_is_at(root, path) &&
           (!path || (root->clock && root->clock == tree_clock(root->tree).files));
}

bool index_is_current(const struct index *index, const struct scope *scope)
{
    return index->state == INDEX_WATCHED && !index->rules_changed && !index->has_links &&
           !index->has_pending && !index->was_disk_low && index->root_inode == scope->root_inode &&
           strv_equal(&index->closed, &scope->closed) &&
           strv_equal(&index->masked, &scope->masked) &&
           root_is_current(&index->roots[ROOT_WORKSPACE], "") &&
           root_is_current(&index->roots[ROOT_REPOSITORY], scope->repository);
}

bool index_has_backlog(const struct index *index)
{
    return index->state == INDEX_WATCHED && tree_clock(index->roots[ROOT_WORKSPACE].tree).backlog;
}

/* If a parent is gone or new, that parent is being compared whole. */
static void compare_one(struct walk *walk, int root, const char *path, enum scrutiny look)
{
    char parent[PATH_MAX];
    if (strcmp(path_split(path, parent), "..") == 0 || walk_skips(walk, path))
        return;
    if (!*path) {
        walk_directory(walk, root, "", look);
        return;
    }
    if (*parent && !root_is_at(&walk->index->roots[ROOT_REPOSITORY], path)) {
        const struct entry holder = index_entry(walk->index, parent);
        if (!S_ISDIR(holder.mode) || holder.content == CONTENT_IGNORED)
            return;
    }
    AUTO_CLOSE int directory = index_open_parent(root, path);
    if (directory >= 0)
        walk_path(walk, directory, path, look);
}

static void list_paths(struct store *store, sqlite3_stmt *rows, struct strv *paths)
{
    while (store_next(store, rows))
        strv_addf(paths, "%s%s%s", store_text(rows, 0), *store_text(rows, 0) ? "/" : "",
                  store_text(rows, 1));
    if (paths->failed)
        store->failure = SQLITE_NOMEM;
}

static void list_linked_files(struct walk *walk, struct strv *paths)
{
    struct store *store = &walk->index->store;
    AUTO_STRV struct strv all = {0};
    list_paths(store, store_query(store, "SELECT directory, name FROM files WHERE links > 1", ""),
               &all);
    for (size_t i = 0; i < all.count; i++)
        if (!walk_skips(walk, all.items[i]))
            strv_add(paths, all.items[i]);
}

/* The paths to compare, by how closely. */
struct agenda {
    struct strv paths[LOOK_WHOLE + 1];
};

static void free_agenda(struct agenda *agenda)
{
    for (size_t i = 0; i < COUNT_OF(agenda->paths); i++)
        strv_free(&agenda->paths[i]);
}

static void add_under(struct strv *list, const char *root, const struct strv *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        strv_addf(list, "%s%s%s", root, *root && *paths->items[i] ? "/" : "", paths->items[i]);
}

/* Moves a root to `path`, which may be NULL, and adds what its tree says has changed. */
static bool read_root(struct index *index, struct index_root *root, const char *path,
                      struct agenda *agenda)
{
    const bool is_new = !root_is_at(root, path);
    if (is_new)
        close_root(root);
    if (!path)
        return true;
    if (is_new) {
        AUTO_FREE char *joined = path_join(index->workspace, *path ? path : ".");
        AUTO_FREE char *absolute = joined ? path_fold(joined) : NULL;
        /* Several workspaces can share a repository, and a tree serves one undo. */
        root->tree = absolute ? tree_open(absolute, *path ? TREE_PRIVATE : TREE_SHARED) : NULL;
        if (!root->tree || !(root->path = strdup(path)))
            return false;
    }
    CLEANUP(tree_changes_free) struct tree_changes changes;
    tree_take_changes(root->tree, &changes);
    root->clock = changes.clock;
    if (is_new || changes.everything || (!*path && index->state == INDEX_UNREAD)) {
        strv_add(&agenda->paths[LOOK_WHOLE], path);
    } else {
        add_under(&agenda->paths[LOOK_CONTENT], path, &changes.entries);
        add_under(&agenda->paths[LOOK_ENTRIES], path, &changes.directories);
    }
    return true;
}

/* Parents come first, whichever list they are in. */
static void compare_agenda(struct walk *walk, int root, struct agenda *agenda)
{
    AUTO_STRV struct strv all = {0};
    for (size_t i = 0; i < COUNT_OF(agenda->paths); i++) {
        strv_sort(&agenda->paths[i]);
        strv_extend(&all, &agenda->paths[i]);
        all.failed |= agenda->paths[i].failed;
    }
    if (all.failed)
        walk->index->store.failure = SQLITE_NOMEM;
    strv_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        for (enum scrutiny look = LOOK_STATUS; look <= LOOK_WHOLE; look++)
            if ((i == 0 || strcmp(all.items[i - 1], all.items[i]) != 0) &&
                strv_has_sorted(&agenda->paths[look], all.items[i]))
                compare_one(walk, root, all.items[i], look);
}

static bool names_ignore_file(const struct strv *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(path_name(paths->items[i]), ".gitignore") == 0)
            return true;
    return false;
}

/* The masks are stored, so that a restore keeps to them after a restart too. */
static void adopt_scope(struct index *index, const struct scope *scope)
{
    struct store *store = &index->store;
    ignored_set_checkout(&index->ignored, scope->git_index, scope->git_prefix);
    index->root_inode = scope->root_inode;
    strv_free(&index->closed);
    strv_extend(&index->closed, &scope->closed);
    if (!strv_equal(&index->masked, &scope->masked)) {
        strv_free(&index->masked);
        strv_extend(&index->masked, &scope->masked);
        store_run(store, "DELETE FROM masks", "");
        for (size_t i = 0; i < scope->masked.count; i++)
            store_run(store, "INSERT INTO masks VALUES (?)", "t", scope->masked.items[i]);
    }
    if (index->closed.failed || index->masked.failed)
        store->failure = SQLITE_NOMEM;
}

static void compare(struct walk *walk, int root, const struct scope *scope)
{
    struct index *index = walk->index;
    CLEANUP(free_agenda) struct agenda agenda = {0};
    struct strv *whole = &agenda.paths[LOOK_WHOLE];
    const bool before = walk->moment == INDEX_BEFORE;
    if (!read_root(index, &index->roots[ROOT_WORKSPACE], "", &agenda) ||
        !read_root(index, &index->roots[ROOT_REPOSITORY], scope->repository, &agenda)) {
        index->store.failure = SQLITE_NOMEM;
        return;
    }
    if (index->root_inode != scope->root_inode ||
        (before && (index->rules_changed || names_ignore_file(&agenda.paths[LOOK_CONTENT]))))
        strv_add_unique(whole, "");
    /* What was closed to the last command has not been kept up. */
    for (size_t i = 0; i < index->closed.count; i++)
        if (!walk_skips(walk, index->closed.items[i]))
            strv_add(whole, index->closed.items[i]);
    /* The kernel reports a write only under the name that was used. */
    if (index->has_links)
        list_linked_files(walk, &agenda.paths[LOOK_STATUS]);
    const bool recounts =
        index->has_links || whole->count > 0 || !strv_equal(&index->closed, &scope->closed);
    const bool sweeps = strv_contains(whole, "");
    adopt_scope(index, scope);
    compare_agenda(walk, root, &agenda);
    /* Nothing reports the first name of a file that has been given a second. */
    if (!sweeps && (walk->found_link || (before && index->rules_changed)))
        compare_one(walk, root, "", LOOK_WHOLE);
    index->rules_changed &= !before;
    if (recounts || walk->found_link) {
        AUTO_STRV struct strv linked = {0};
        list_linked_files(walk, &linked);
        index->has_links = linked.count > 0 || linked.failed;
    }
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
    walk.scope = scope;
    walk.recording = !recording && index->state == INDEX_UNREAD ? &unattended : recording;
    index->has_pending |= index->state == INDEX_UNREAD;
    const bool is_first = index->state == INDEX_UNREAD;
    if (is_first)
        unfinished_tidy(&index->store, root);
    compare(&walk, root, scope);
    /* An earlier daemon, or this one before it closed the index, may have found no room. */
    index->was_disk_low |= is_first;
    if (moment == INDEX_BEFORE && index->was_disk_low && !index->is_disk_low) {
        store_run(&index->store, "UPDATE files SET content = ? WHERE content = ?", "ii",
                  (int64_t)CONTENT_PENDING, (int64_t)CONTENT_NO_SPACE);
        index->has_pending |= sqlite3_changes(index->store.db) > 0;
        index->was_disk_low = false;
    }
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
                compare_one(&walk, root, way, LOOK_STATUS);
        }
        compare_one(&walk, root, path, LOOK_CONTENT);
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
        const size_t done = walk_save_pending(&walk, root, &paths);
        index->has_pending = done < paths.count || done == PENDING_BATCH;
        if (!store_commit(store, err)) {
            index_close(index);
            return false;
        }
    }
    return true;
}
