/* Which paths a safe command may name: those inside the workspace that are not secrets. Paths are
 * judged as text, so symlinks are not seen. */
#pragma once

#include "src/classify/judge.h"

enum reach {
    REACH_FILE, /* the path itself is read, or the names below it */
    REACH_TREE, /* the contents of the files below it are read too */
};

/* Checks a path, or all that a glob could match, from each directory in `judge->here`. */
bool paths_check(struct judge *judge, const struct word *path, enum reach reach);

/* Checks a pattern that a program matches against file names, as in `rg -g`. */
bool paths_check_pattern(struct judge *judge, const char *pattern);

/* Checks `directory`, and gives the places that changing to it leads to. */
bool paths_enter(struct judge *judge, const char *directory, place_set *places);

/* Sets `origin` and `here` from the request's folded cwd; NULL is the workspace's top. */
bool paths_start(struct judge *judge, const char *cwd);

/* Whether a sandboxed command could have written what is at `path`, which has been through
 * path_fold. */
bool paths_may_be_planted(const struct judge *judge, const char *path);
