/* Reads a store's checkpoints, as the protocol shows them. Each function returns a new reference,
 * and must be called within a transaction. */
#pragma once

#include "src/undo/store.h"

#include <jansson.h>

#define HISTORY_LISTED_MAX 100 /* paths in each list of a result's `files` */

/* A result's `files`, with nothing in it. */
json_t *history_no_files(void);

/* These add a change, or a path whose content is not saved, to that. */
void history_add_file(json_t *files, const char *path, const struct entry *old,
                      const struct entry *new);
void history_add_unsaved(json_t *files, const char *path, enum content why);

/* The `files` of a checkpoint. */
json_t *history_files(struct store *store, int64_t id);

/* The newest `limit` checkpoints. */
json_t *history_list(struct store *store, uint64_t limit);

/* One page of a checkpoint's patch, from its `offset`th change on. */
json_t *history_diff(struct store *store, int64_t id, uint64_t offset, bool only_counts);

/* The changes of checkpoints `first` to `last`, by path and then oldest first. The columns are the
 * path, the old entry, the new entry and the checkpoint. */
sqlite3_stmt *history_changes(struct store *store, int64_t first, int64_t last);

static inline json_t *history_id(int64_t id)
{
    return id ? json_sprintf("%lld", (long long)id) : json_null();
}

static inline const char *history_change_name(const struct entry *old, const struct entry *new)
{
    return old->mode == 0 ? "added" : new->mode == 0 ? "removed" : "modified";
}
