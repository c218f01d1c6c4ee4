#include "src/undo/unfinished.h"

#include "src/base/path.h"
#include "src/undo/history.h"

#include <stdio.h>

int64_t unfinished_id(struct store *store)
{
    return store_number(store, store_query(store, "SELECT checkpoint FROM unfinished", ""));
}

void unfinished_begin(struct index *index, int64_t id, int64_t first,
                      const struct restore_item *items, size_t count)
{
    struct store *store = &index->store;
    unfinished_end(store);
    store_run(store, "INSERT INTO unfinished VALUES (?, ?)", "ii", id, first);
    for (size_t i = 0; i < count; i++) {
        const char *path = items[i].path;
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
            char way[PATH_MAX];
            snprintf(way, sizeof(way), "%.*s", (int)(slash - path), path);
            if (i > 0 && path_below(items[i - 1].path, way))
                continue;
            const uint32_t mode = index_entry(index, way).mode;
            if (restore_must_open(mode))
                store_run(store, "INSERT INTO opened VALUES (?, ?)", "ti", way, (int64_t)mode);
        }
    }
}

void unfinished_end(struct store *store)
{
    store_run(store, "DELETE FROM unfinished", "");
    store_run(store, "DELETE FROM opened", "");
}

void unfinished_tidy(struct store *store, int root)
{
    const int64_t id = unfinished_id(store);
    sqlite3_stmt *rows = history_changes(store, id, id);
    while (store_next(store, rows)) {
        const struct entry wanted = store_entry(rows, 5);
        restore_remove_temporary(root, store_text(rows, 0), &wanted);
    }
    rows = store_query(store, "SELECT path, mode FROM opened ORDER BY path DESC", "");
    while (store_next(store, rows))
        restore_close_directory(root, store_text(rows, 0), (uint32_t)sqlite3_column_int64(rows, 1));
}

bool unfinished_can_resume(struct store *store, int64_t id, const struct restore_item *items,
                           size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct entry *current = &items[i].current;
        sqlite3_stmt *rows = store_query(store,
                                         "SELECT old_mode, old_content, old_hash, old_stamp FROM "
                                         "changes WHERE checkpoint = ? AND path = ?",
                                         "it", id, items[i].path);
        const struct entry recorded = store_next(store, rows) ? store_entry(rows, 0) : *current;
        sqlite3_reset(rows);
        if (current->mode && !S_ISDIR(current->mode) && !entry_same(current, &recorded))
            return false;
    }
    return true;
}
