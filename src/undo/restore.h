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

/* Whether a directory on the way to an item has to be made writable for the time being. */
bool restore_must_open(uint32_t mode);

/* These tidy up after a restore that was cut short, and do nothing if it left nothing there. */
void restore_remove_temporary(int root, const char *path, const struct entry *wanted);
void restore_close_directory(int root, const char *path, uint32_t mode);

/* `items` are sorted by path. Appends to `kept` whatever was left in place or moved aside. On
 * failure, restoring the same items again finishes the work. */
bool restore_items(struct index *index, int root, struct restore_item *items, size_t count,
                   json_t *kept, struct error *err);
