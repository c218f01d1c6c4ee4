/* The directories that commands have been able to write, where any symlink may be theirs.
 * STATE/written holds one link to each, named by a hash of its resolved path. */
#pragma once

#include <stdbool.h>

/* False, with errno set, when it could not be noted. */
bool written_note(const char *state_dir, const char *directory);

/* In doubt, true. */
bool written_has(const char *state_dir, const char *directory);

/* Forgets the directories that no longer exist. */
void written_prune(const char *state_dir);
