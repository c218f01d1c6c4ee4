/* Reads git's index files. libgit2 gets a descriptor, and no repository whose settings it could
 * obey. A split, sparse or damaged index cannot be read. */
#pragma once

#include "src/base/strv.h"
#include "src/undo/store.h"

#define GIT_INDEX_MAX (64 * MIB) /* about 600,000 files */

/* Adds each directory under `prefix` that holds files, to `depth` levels down, without `prefix`. */
void git_index_directories(int fd, const char *prefix, unsigned depth, struct strv *directories);

/* Whether two saved contents are indexes that stage the same files, and so differ only in the file
 * status that they cache. */
bool git_index_same(struct store *store, const struct entry *a, const struct entry *b);
