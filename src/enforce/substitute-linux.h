/* Puts a read-only file with given text in another's place. The file belongs to the user and lives
 * in a tmpfs of the sandbox's own, so nothing is stored on disk. Nothing here allocates. */
#pragma once

#include "src/plan/mounts.h"

/* Writes the step's text to its file in the directory `name` of `stage`, where a tmpfs is mounted
 * on first use, and mounts that file on `target` unless it is there already. Sets `mounted` if it
 * was not. Failures set errno. */
bool substitute_file(int stage, const char *name, const struct mount_step *step, int target,
                     bool *mounted);

/* As inotify_add_watch, for the step's file in the directory `store`, if that file has been made.
 */
int substitute_watch(int inotify, const char *store, const struct mount_step *step,
                     uint32_t events);
