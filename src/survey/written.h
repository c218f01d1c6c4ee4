/* The directories that commands have been able to write, where any symlink may be theirs.
 * STATE/written holds one link to each, named by its kind and a hash of its resolved path. */
#pragma once

#include <stdbool.h>

enum written_kind {
    WRITTEN_FREELY,
    WRITTEN_AS_REPOSITORY, /* for commits, with its settings closed */
};

/* False, with errno set, when it could not be noted. */
bool written_note(const char *state_dir, const char *directory, enum written_kind kind);

/* In doubt, true. */
bool written_has(const char *state_dir, const char *directory, enum written_kind kind);

/* Forgets the directories that no longer exist. */
void written_prune(const char *state_dir);
