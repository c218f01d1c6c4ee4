/* The placeholder that holds a missing protected name while commands run. Its users share
 * a locked record in the state directory, so the last one out removes it, or the next daemon. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"

struct guard {
    char *path, *record_path;
    char *text; /* of a file; NULL for a directory */
    int record;
    size_t made; /* the length of the path of the outermost directory that this one made, or 0 */
};

/* Makes a file that holds `text`, which must be short, or for NULL an empty directory.
 * `state_dir` may be NULL. On failure there is nothing to release. */
bool guard_take(const char *state_dir, const char *path, const char *text, struct guard *guard,
                struct error *err);

/* Whether `path` is a file that holds just `text`, or for NULL an empty directory. */
bool guard_is_placeholder(const char *path, const char *text);

/* Makes it again if someone has removed it. */
bool guard_renew(struct guard *guard, struct error *err);

/* Never removes one that has been filled, or one that sbx did not make. */
void guard_release(struct guard *guard);

/* Removes the guards that a daemon left behind when it died. */
void guard_sweep(const char *state_dir);
