#include "src/undo/history.h"

#include "src/base/json.h"

#include <stdio.h>

json_t *history_no_files(void)
{
    return json_pack("{s:[], s:[], s:[], s:[], s:i, s:i, s:i, s:i}", "added", "modified", "removed",
                     "unsaved", "added_count", 0, "modified_count", 0, "removed_count", 0,
                     "unsaved_count", 0);
}

/* Counts one more in the list `name`, and returns that list unless it is full. */
static json_t *count_one(json_t *files, const char *name)
{
    char key[32];
    snprintf(key, sizeof(key), "%s_count", name);
    json_t *count = json_object_get(files, key);
    json_integer_set(count, json_integer_value(count) + 1);
    return json_integer_value(count) <= HISTORY_LISTED_MAX ? json_object_get(files, name) : NULL;
}

void history_add_file(json_t *files, const char *path, const struct entry *old,
                      const struct entry *new)
{
    json_t *list = count_one(files, history_change_name(old, new));
    if (list)
        json_array_append_new(list, json_text(path));
}

void history_add_unsaved(json_t *files, const char *path, enum content why)
{
    json_t *list = count_one(files, "unsaved");
    if (list)
        json_array_append_new(
            list, json_pack("{s:o, s:s}", "path", json_text(path), "reason", content_reason(why)));
}

sqlite3_stmt *history_changes(struct store *store, int64_t first, int64_t last)
{
    return store_query(store,
                       "SELECT path, old_mode, old_content, old_hash, old_stamp, new_mode, "
                       "new_content, new_hash, new_stamp, checkpoint FROM changes WHERE checkpoint "
                       "BETWEEN ? AND ? ORDER BY path, checkpoint",
                       "ii", first, last);
}

json_t *history_files(struct store *store, int64_t id)
{
    json_t *files = history_no_files();
    sqlite3_stmt *rows = history_changes(store, id, id);
    while (store_next(store, rows)) {
        const struct entry old = store_entry(rows, 1);
        const struct entry new = store_entry(rows, 5);
        history_add_file(files, store_text(rows, 0), &old, &new);
        if (!entry_is_saved(&old) || (!entry_is_saved(&new) && new.content != CONTENT_PENDING))
            history_add_unsaved(files, store_text(rows, 0),
                                entry_is_saved(&old) ? new.content : old.content);
    }
    return files;
}

json_t *history_list(struct store *store, uint64_t limit)
{
    json_t *list = json_array();
    sqlite3_stmt *rows = store_query(
        store,
        "SELECT id, time, kind, command, undone_by IS NOT NULL, overlapped, total(old_mode = 0), "
        "total(old_mode AND new_mode), total(new_mode = 0), total(old_content OR new_content > 1) "
        "FROM (SELECT * FROM checkpoints ORDER BY id DESC LIMIT ?) LEFT JOIN changes ON checkpoint "
        "= id GROUP BY id ORDER BY id DESC",
        "i", (int64_t)limit);
    while (store_next(store, rows))
        json_array_append_new(
            list, json_pack("{s:o, s:I, s:s, s:o, s:b, s:b, s:I, s:I, s:I, s:I}", "id",
                            history_id(sqlite3_column_int64(rows, 0)), "time",
                            sqlite3_column_int64(rows, 1), "kind", store_text(rows, 2), "command",
                            json_text(store_text(rows, 3)), "undone", sqlite3_column_int(rows, 4),
                            "overlapped", sqlite3_column_int(rows, 5), "added",
                            sqlite3_column_int64(rows, 6), "modified",
                            sqlite3_column_int64(rows, 7), "removed", sqlite3_column_int64(rows, 8),
                            "unsaved", sqlite3_column_int64(rows, 9)));
    return list;
}
