/* Resolves a path one component at a time, watching each and noting every symlink on the way. */
#pragma once

#include "src/base/error.h"
#include "src/plan/facts.h"
#include "src/survey/watch.h"

struct lookup {
    char *path; /* where it leads, or where it would once created */
    enum file_kind kind;
    uint64_t device, inode, born;
    bool blocked;        /* `path` is a directory on the way that cannot be searched */
    bool dangling;       /* it is missing, and a symlink names the missing part */
    struct strv links;   /* the symlinks that were followed */
    struct strv targets; /* what each of them says */
};

#define AUTO_LOOKUP CLEANUP(lookup_free)

/* `base`, which must be resolved, is where a relative `path` starts. A missing path is no
 * failure. */
bool lookup_path(struct watch *watch, const char *base, const char *path, struct lookup *found,
                 struct error *err);

void lookup_free(struct lookup *found);
