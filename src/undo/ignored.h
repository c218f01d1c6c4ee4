/* Decides which directories undo leaves out as build output. */
#pragma once

#include "src/base/strv.h"

#include <jansson.h>
#include <stdint.h>

/* Zeroed, it knows no ignore file yet. Paths are relative to the workspace. */
struct ignored {
    json_t *texts;  /* of each directory's .gitignore */
    size_t size;    /* of all those texts */
    json_t *spared; /* ignored directories that are covered for the tracked files in them */

    char *git_index;     /* the path of the checkout's index file, or NULL */
    char *git_prefix;    /* the workspace as that index names it: "", or with a final slash */
    uint64_t git_stamp;  /* of that file when it was last read */
    struct strv tracked; /* the directories that it had files under, sorted */
};

/* Reads the .gitignore in the open `directory`, which is at `path`. */
void ignored_read(struct ignored *ignored, int directory, const char *path);
void ignored_forget(struct ignored *ignored, const char *path);

/* Both may be NULL. */
void ignored_set_checkout(struct ignored *ignored, const char *git_index, const char *git_prefix);

/* By the policy's `exclude`, whose lines hold for files too. */
bool ignored_by_policy(const struct strv *exclude, const char *path, bool is_directory);

/* Whether a directory is `node_modules`, or with `by_files` a .gitignore ignores it, and git tracks
 * nothing in it. Ask for a directory before those in it. */
bool ignored_directory(struct ignored *ignored, const char *path, bool by_files);

void ignored_free(struct ignored *ignored);
