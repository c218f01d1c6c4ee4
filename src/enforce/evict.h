/* Moves aside a protected path that a command created, where no mount could stop it. The tree is
 * the command's, so this works by descriptor and follows no symlink. */
#pragma once

#include "src/plan/findings.h"

#define EVICT_KEPT_DAYS 30

/* Renames whatever is at resolved `path`, or a symlink on the way to it, and adds the change. */
void evict_path(const char *path, struct findings *findings);

/* The same for a tool's setting, which must also leave the working tree: it goes to STATE/evicted,
 * where it is kept for EVICT_KEPT_DAYS. From another file system it goes into a directory beside
 * it that git ignores. A file on the way is moved too, since a tool may take it for a pointer. */
void evict_setting(const char *path, const char *state_dir, struct findings *findings);
