/* The empty directory that stands in for a missing carve-out while commands run. Its users share
 * a locked record in the state directory, so the last one out removes it, or the next daemon. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"

struct guard {
    char *path, *record_path;
    int record;
    size_t made; /* the length of the path of the outermost directory that this one made, or 0 */
};

/* `state_dir` may be NULL. On failure there is nothing to release. */
bool guard_take(const char *state_dir, const char *path, struct guard *guard, struct error *err);

/* Makes the directory again if someone has removed it. */
bool guard_renew(struct guard *guard, struct error *err);

/* Never removes a directory that has been filled, or one that sbx did not make. */
void guard_release(struct guard *guard);

/* Removes the guards that a daemon left behind when it died. */
void guard_sweep(const char *state_dir);
