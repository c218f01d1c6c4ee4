/* The mounts that git needs. For a child that has entered the sandbox; allocates nothing. */
#pragma once

#include <stdbool.h>

/* Covers read-only `target` with an overlay that shows its contents and keeps writes in a private
 * file system of `size`. `place` is an empty directory that commands cannot reach. */
bool git_mount_scratch(int target, const char *place, const char *size);
