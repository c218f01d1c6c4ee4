/* Finds the repositories and .env files in a workspace. It remembers each directory, and lists
 * again only those that the watch has seen change. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"
#include "src/survey/watch.h"

/* Directories this far down are always listed, up to SCAN_DIRECTORIES_MAX of them. */
#define SCAN_DEPTH_MIN 3
#define SCAN_DIRECTORIES_MAX 200000
/* Further levels are listed while the total stays within SCAN_DIRECTORIES_EASY. */
#define SCAN_DEPTH_MAX 6
#define SCAN_DIRECTORIES_EASY 8192

/* The root directory of a scan. Zeroed, it knows nothing yet. */
struct scan {
    struct scan *parent;
    char *name;
    struct scan **children; /* by name */
    size_t count;
    struct strv found;
    int listing;
    uint64_t version;
    bool unlistable;
};

/* Paths are relative to the root. */
struct scan_result {
    struct strv found;
    struct strv unlistable; /* directories that a command might get into all the same */
    unsigned depth;         /* of the deepest level that was listed */
    bool deeper;            /* there are directories below that */
    bool too_large;         /* the bound on directories was hit */
};

/* At depth 0, only the root is listed. */
struct scan_bounds {
    unsigned depth;
    size_t directories;
};

bool scan_run(struct scan *scan, struct watch *watch, const char *root, struct scan_bounds bounds,
              struct scan_result *result, struct error *err);

/* Whether `name`, in the root of the file system, is the kernel's and holds nobody's files. */
bool scan_is_kernel_directory(const char *name);

void scan_result_free(struct scan_result *result);
void scan_free(struct scan *scan);
