/* Files' contents in a store, by their hash. */
#pragma once

#include "src/base/buf.h"
#include "src/undo/store.h"

/* Saves the regular file or symlink `name` that `entry` describes, and sets its `hash` and
 * `content`. `room` is how many more bytes the store may take, and is reduced. */
void contents_save(struct store *store, int directory, const char *name, struct entry *entry,
                   uint64_t *room);

/* The steps of that, for a file of at most 512 KiB. The first two may run on any thread. Only a
 * regular file is opened, and otherwise the result is -1. */
int contents_open(int directory, const char *name, struct stat *info);
bool contents_hash(const char *data, size_t size, unsigned char *hash);
enum content contents_add(struct store *store, const char *data, size_t size,
                          const unsigned char *hash, uint64_t *room);

/* Writes a saved content to `fd`, or if that is -1 appends it to `out`. False with errno set if
 * that fails, if it is larger than `limit`, or if it does not match its hash. */
bool contents_load(struct store *store, const struct entry *entry, uint64_t limit, int fd,
                   struct buf *out);
