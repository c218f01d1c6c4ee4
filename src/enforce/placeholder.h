/* The placeholder that holds a missing protected name while commands run. Its users share
 * a locked record in the state directory, so the last one out removes it, or the next daemon. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"

struct placeholder {
    char *path, *record_path;
    char *text; /* of a file; NULL for a directory */
    int record;
    size_t root;     /* the length of the part of `path` that is never removed */
    size_t made;     /* the length of the path of the outermost directory that sbx made, or 0 */
    bool unrecorded; /* `made` could not be written to the record */
};

/* Makes a file that holds `text`, which must be short, or for NULL an empty directory.
 * `state_dir` may be NULL. On failure there is nothing to release. */
bool placeholder_take(const char *state_dir, const char *path, size_t root, const char *text,
                      struct placeholder *placeholder, struct error *err);

/* Makes it again if someone has removed it. */
bool placeholder_renew(struct placeholder *placeholder, struct error *err);

/* Never removes one that has been filled, or one that sbx did not make. */
void placeholder_release(struct placeholder *placeholder);

/* Removes the placeholders that a daemon left behind when it died. */
void placeholder_sweep(const char *state_dir);
