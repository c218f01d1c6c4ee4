/* What the parts of the index share. Each function here needs the tree's lock. */
#pragma once

#include "src/base/buf.h"
#include "src/index/tree.h"

#include <pthread.h>
#include <time.h>

struct tree {
    char *root;

    /* Guarded by tree.c's registry lock. The last two change only with `lock` held as well. */
    struct link link;
    unsigned holds;
    struct notify *notify; /* NULL unless it is watched */
    enum tree_coverage coverage;

    pthread_mutex_t lock;
    int descriptor; /* of the root, at most while it is locked; otherwise -1 */
    struct directory *top;
    size_t count, most;       /* directories; the bound is that of whoever holds the lock */
    struct notify_clock seen; /* as far as `mounts` and `overflows` have been acted on */
    struct buf mounts;
    bool unsure_of_listings, unsure_of_files; /* until status has been compared */
    struct strv dropped; /* directories that undo followed, and that have to be followed anew */
    time_t resume_at;    /* when to try watching again */
    bool lost_track;     /* undo has to look at everything */
};

/* tree.c */

/* Opens the root if need be. Returns -1 with errno set. */
int tree_descriptor(struct tree *tree);
void tree_stop_watching(struct tree *tree, enum tree_coverage why);

/* listing.c */

struct directory *directory_new(struct tree *tree, struct directory *parent, const char *name);
struct directory *directory_child(const struct directory *directory, const char *name);

/* Forgets what it holds, and its watch. */
void directory_forget(struct tree *tree, struct directory *directory);

/* As tree_list, whatever is known, and has it watched at `level`. */
int directory_read(struct tree *tree, struct directory *directory, enum notify_level level);

/* compare.c */

/* Marks each directory stale whose status has changed. With `changed`, also compares the status of
 * the files that undo follows, and adds each directory in which that differs. */
void tree_compare(struct tree *tree, struct strv *changed);

/* The path from the root without a final slash, allocated. */
char *directory_relative(const struct directory *directory);
