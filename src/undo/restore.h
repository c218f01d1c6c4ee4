/* Puts paths back as they were. This writes, unconfined, into a tree that a command has shaped, so
 * it goes by descriptor and follows no symlink. It removes nothing that the store does not hold. */
#pragma once

#include "src/undo/index.h"

struct restore_item {
    char *path;
    struct entry wanted;
    struct entry current; /* as the store has it */
    bool exists;          /* when that was checked; `seen` is then valid */
    struct stat seen;
    bool done;
};

/* Notes what is at the item's path now, so that a later change is not overwritten. */
void restore_look(int root, struct restore_item *item);

/* `items` are sorted by path. Appends to `kept` whatever was left in place or moved aside. On
 * failure, restoring the same items again finishes the work. */
bool restore_items(struct index *index, int root, struct restore_item *items, size_t count,
                   json_t *kept, struct error *err);
