/* Keeps the undo stores within their size and age. */
#include "src/undo/store.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>

#define GOING ".going" /* ends the name of a store that is being removed */

static void drop_unused(struct store *store)
{
    store_run(store, "DELETE FROM changes WHERE checkpoint NOT IN (SELECT id FROM checkpoints)",
              "");
    store_run(store,
              "DELETE FROM pieces WHERE hash NOT IN (SELECT hash FROM files UNION SELECT old_hash "
              "FROM changes UNION SELECT new_hash FROM changes)",
              "");
}

void store_prune(struct store *store, const struct undo_settings *settings)
{
    struct error err;
    store_begin(store);
    /* An undo that was cut short can be finished for as long as it is the latest checkpoint. */
    const int64_t needed = store_number(
        store,
        store_query(
            store,
            "SELECT first FROM unfinished WHERE checkpoint = (SELECT max(id) FROM checkpoints)",
            ""));
    const int64_t end = needed ? needed : INT64_MAX;
    store_run(store, "DELETE FROM checkpoints WHERE time < ? AND id < ?", "ii",
              (int64_t)time(NULL) - (int64_t)(settings->retention_ms / 1000), end);
    drop_unused(store);
    /* A quarter is kept free for the next commands. The latest checkpoint always stays. */
    while (store_size(store) > settings->max_size / 4 * 3) {
        const int64_t count =
            store_number(store, store_query(store,
                                            "SELECT count(*) FROM checkpoints WHERE id < ? AND id "
                                            "< (SELECT max(id) FROM checkpoints)",
                                            "i", end));
        if (count == 0)
            break;
        store_run(store,
                  "DELETE FROM checkpoints WHERE id IN (SELECT id FROM checkpoints ORDER BY id "
                  "LIMIT ?)",
                  "i", count / 4 + 1);
        drop_unused(store);
    }
    if (store_commit(store, &err))
        sqlite3_exec(store->db, "PRAGMA incremental_vacuum", NULL, NULL, NULL);
}

struct other {
    char *path;
    time_t used;
    uint64_t size;
};

static int newest_first(const void *left, const void *right)
{
    const struct other *a = left;
    const struct other *b = right;
    return (a->used < b->used) - (a->used > b->used);
}

static void list_others(const char *root, struct buf *others)
{
    DIR *listing = opendir(root);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = entry->d_name[0] == '.' ? NULL : path_join(root, entry->d_name);
        AUTO_FREE char *database = path ? path_join(path, "store.db") : NULL;
        struct stat directory;
        struct stat file = {0};
        if (!database || lstat(path, &directory) != 0)
            continue;
        lstat(database, &file);
        buf_append(others, &(struct other){path, directory.st_mtime, (uint64_t)file.st_size},
                   sizeof(struct other));
        if (!others->failed)
            path = NULL;
    }
    if (listing)
        closedir(listing);
}

static bool is_going(const char *path)
{
    return strstr(path_name(path), GOING) != NULL;
}

/* It is renamed first, so that a kill leaves no part of a store under a store's name. A disk that
 * is too full for that needs the room more. */
static bool remove_store(const char *path)
{
    char going[PATH_MAX];
    snprintf(going, sizeof(going), "%s" GOING, path);
    return file_remove_tree(!is_going(path) && rename(path, going) == 0 ? going : path);
}

void store_prune_others(const char *state_dir, const struct undo_settings *settings)
{
    AUTO_FREE char *root = path_join(state_dir, "undo");
    AUTO_BUF struct buf list = {0};
    if (root)
        list_others(root, &list);
    struct other *others = (void *)list.data;
    const size_t count = list.length / sizeof(*others);
    if (count > 0)
        qsort(others, count, sizeof(*others), newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const bool goes =
            is_going(others[i].path) || total + others[i].size > settings->max_total_size ||
            difftime(time(NULL), others[i].used) * 1000 > (double)settings->retention_ms;
        AUTO_CLOSE int lock = goes ? open(others[i].path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) != 0 || !remove_store(others[i].path))
            total += others[i].size;
        free(others[i].path);
    }
}
