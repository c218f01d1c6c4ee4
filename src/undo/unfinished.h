/* What a store remembers of a restore until it is complete, so that one that is cut short can be
 * tidied up and resumed. Call these within a transaction. */
#pragma once

#include "src/undo/restore.h"

/* The checkpoint of the last restore, if that was not completed; or 0. */
int64_t unfinished_id(struct store *store);

/* Before the first write. `id` is the restore's checkpoint, and `first` the oldest that it takes
 * back, which pruning then leaves alone. */
void unfinished_begin(struct index *index, int64_t id, int64_t first,
                      const struct restore_item *items, size_t count);
void unfinished_end(struct store *store);

/* Removes its temporary files, and takes back the permissions that it gave to directories. */
void unfinished_tidy(struct store *store, int root);

/* Whether checkpoint `id` can record `items` too without forgetting any content that they replace.
 */
bool unfinished_can_resume(struct store *store, int64_t id, const struct restore_item *items,
                           size_t count);
