/* Reads and hashes a list of files on a second thread, while the caller stores the earlier ones.
 * No symlink is followed. */
#pragma once

#include "src/base/strv.h"
#include "src/undo/entry.h"

/* A whole regular file. */
struct read_file {
    const char *data;
    struct stat info; /* as of after the reading, so that it shows any change meanwhile */
    unsigned char hash[ENTRY_HASH_SIZE];
};

struct read_ahead;

/* `paths` are relative to `root`, and both must last until it is stopped. Without the memory or a
 * thread this returns NULL, which the other functions take as one that reads nothing. */
struct read_ahead *read_ahead_start(int root, const struct strv *paths);

/* Waits for the next of the paths. The result lasts until the next call. It is NULL for a file that
 * is large, not regular, just changed or unreadable: the caller has to deal with those. */
const struct read_file *read_ahead_next(struct read_ahead *ahead);

void read_ahead_stop(struct read_ahead **ahead);

#define AUTO_READ_AHEAD CLEANUP(read_ahead_stop)
