/* What inotify can do on this host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How many watches one user may have. Editors and dev servers draw on the same allowance. */
size_t inotify_user_watches(void);

/* Whether every change to the file system of `path` passes through this kernel. */
bool inotify_sees_all_changes(const char *path);
