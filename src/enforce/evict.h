/* Moves aside a protected path that a command created, where no mount could stop it. */
#pragma once

#include "src/plan/findings.h"

/* Renames whatever is at resolved `path`, or a symlink on the way to it, and adds the change. */
void evict_path(const char *path, struct findings *findings);
