/* Matches paths against the lines of a .gitignore. Pure. */
#pragma once

#include <stdbool.h>

/* Updates `*ignored` from each line of `text` that matches `path`, which is relative to the
 * directory of that text. Whether a parent is ignored is the caller's to know. */
void ignore_apply(const char *text, const char *path, bool is_directory, bool *ignored);
