/* Finds the repositories and .env files in a workspace, from its index. */
#pragma once

#include "src/base/error.h"
#include "src/index/tree.h"

/* Directories this far down are always listed, up to SCAN_DIRECTORIES_MAX of them. */
#define SCAN_DEPTH_MIN 3
#define SCAN_DIRECTORIES_MAX 200000
/* Further levels are listed while the total stays within SCAN_DIRECTORIES_EASY. */
#define SCAN_DEPTH_MAX 6
#define SCAN_DIRECTORIES_EASY 8192

/* Paths are relative to the root. */
struct scan_result {
    struct strv found;
    struct strv unlistable; /* directories that a command might get into all the same */
    unsigned depth;         /* of the deepest level that was listed */
    bool deeper;            /* there are directories below that */
    bool too_large;         /* the bound on directories was hit */
    enum tree_coverage coverage;
};

/* Set the first three members, and zero the rest. */
struct scan {
    enum tree_use use;
    unsigned depth; /* at 0, only the root is listed */
    size_t directories;

    bool distrust; /* the next run compares every directory's status */
    struct tree *tree;
    uint64_t clock; /* the tree's, when the last run began */
    struct scan_result result;
};

#define SCAN_WORKSPACE(tree_use)                                                                   \
    ((struct scan){.use = (tree_use), .depth = SCAN_DEPTH_MAX, .directories = SCAN_DIRECTORIES_MAX})

/* Sets `result`. `root` is resolved. */
bool scan_run(struct scan *scan, const char *root, struct error *err);

/* Runs it again, and tells whether the result is as before. */
bool scan_confirm(struct scan *scan);

enum scan_state { SCAN_CURRENT, SCAN_CHANGED, SCAN_UNKNOWN };

/* What the watches say of the last result. Does not wait for a file system. */
enum scan_state scan_state(const struct scan *scan);

/* Whether `name`, in the root of the file system, is the kernel's and holds nobody's files. */
bool scan_is_kernel_directory(const char *name);

/* Can take milliseconds. */
void scan_free(struct scan *scan);
