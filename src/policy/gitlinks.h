/* Finds the submodules, which git calls gitlinks, in the bytes of an index file. Pure.
 *
 * It reads all that gitformat-index(5) describes. libgit2 1.5 does not: it refuses a split or
 * sparse index, one of a SHA-256 repository, and one that was written without a checksum. */
#pragma once

#include "src/base/buf.h"

#define GITLINKS_TEXT_MAX (1 * MIB) /* of all the paths in one index */

/* Appends the file `name` that lies beside the index: the shared part of a split one. */
typedef bool gitlinks_reader(void *context, const char *name, struct buf *content);

/* Sets `paths` to the path of each submodule, each followed by a NUL. False if the index is damaged
 * or has too many, or with `paths->failed` if memory ran out. */
bool gitlinks_parse(const struct buf *index, gitlinks_reader *read, void *context,
                    struct buf *paths);
