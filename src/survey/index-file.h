/* Reads the submodules from a repository's index file, and remembers them until it changes. */
#pragma once

#include "src/base/strv.h"

#include <stdint.h>

#define INDEX_FILE_MAX (256 * MIB) /* about two million files */

/* Adds the tidy, relative path of each submodule that the index in resolved `data` lists, and adds
 * to `*bytes_read`. A missing index lists none. False if some may be left out: the index is
 * damaged, too large or no plain file, or a read failed, which reading.h keeps. */
bool index_file_submodules(const char *data, struct strv *paths, uint64_t *bytes_read);
