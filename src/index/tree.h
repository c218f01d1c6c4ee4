/* The index of a workspace: one tree of its directories, with one watch on each, which every rule
 * set's survey and undo share. A directory is read when one of them first needs it, and again only
 * after it has changed. Where that cannot be watched, file status is compared instead.
 *
 * Any thread may call these. Only tree_clock and trees_list_unwatched are fit for the loop. */
#pragma once

#include "src/base/strv.h"
#include "src/index/notify.h"

/* Undo may fill only its own share, so that nothing keeps the survey from its. */
#define TREE_DIRECTORIES_MAX 400000
#define TREE_FOLLOWED_MAX 200000

struct directory {
    struct directory *parent;
    struct directory **children; /* by name */
    size_t count;
    struct strv found; /* the names of its repository and .env files */
    bool truncated;    /* the tree had no room for all of its children */

    /* The rest is private to this folder. */
    bool listed;
    bool has_files;          /* entries other than directories, when it was listed */
    struct notify_mark mark; /* its level is how closely undo follows it */
    uint64_t entry_inode;    /* as its parent lists it */
    uint64_t device, inode;  /* as of its listing */
    uint64_t stamp;          /* the same; see file_stamp */
    uint64_t digest;         /* of its entries' stamps at the last comparison of files, or 0 */
    char name[];
};

enum tree_use {
    TREE_SHARED,  /* the one tree of that root, which is watched */
    TREE_PRIVATE, /* a watched tree of the caller's own */
    TREE_ONCE,    /* the shared tree if there is one, or else one that is not watched */
    TREE_BARE,    /* one of the caller's own that is not watched */
};

enum tree_coverage {
    TREE_WATCHED,
    TREE_NOT_WATCHED, /* the system has no means, or the tree is for one use */
    TREE_OVER_BUDGET, /* until there is room again */
    TREE_REMOTE,      /* part of it is on a network or FUSE file system */
};

struct tree;

/* Returns a reference to the tree of the resolved `root`, or NULL without memory. */
struct tree *tree_open(const char *root, enum tree_use use);
void tree_close(struct tree **closed);
const char *tree_root(const struct tree *tree);

/* Equal readings prove that nothing happened between them, unless they are 0. */
struct notify_clock tree_clock(struct tree *tree);

void trees_list_unwatched(struct strv *roots);

/* For the survey. */

/* Locks the tree, and takes in what has happened up to `*clock`. `distrust` compares every
 * directory's status, whatever the watches say. Returns the root. */
struct directory *tree_enter(struct tree *tree, bool distrust, uint64_t *clock);
enum tree_coverage tree_leave(struct tree *tree);

/* Between those two: lists the directory, unless it is known to be the same. Returns 0 or an errno,
 * after which it has no children. ESTALE means that a directory on the way was being moved. */
int tree_list(struct tree *tree, struct directory *directory);

/* Appends the path from the root, with a slash after each name. */
void directory_path(const struct directory *directory, struct buf *out);

/* For undo, of which each tree has one. Paths are relative to the root, which is "". */

enum tree_following {
    TREE_FOLLOWED_ALL_ALONG,
    TREE_FOLLOWED_FROM_NOW, /* so the caller has to look at all that is in it */
    TREE_NOT_FOLLOWED,      /* the same, and again next time, whatever the clock says */
};

/* Has changes in a directory reported. */
enum tree_following tree_follow(struct tree *tree, const char *path, enum notify_level level);

/* What may have changed. The kernel's word is better than file status, so the caller should read
 * the `entries` again even if they look the same. */
struct tree_changes {
    struct strv entries;
    struct strv directories; /* any of whose entries may have */
    bool everything;
    uint64_t clock; /* `files` of the tree's clock, as far as these lists go */
};

/* Those since the last call. */
void tree_take_changes(struct tree *tree, struct tree_changes *changes);
void tree_changes_free(struct tree_changes *changes);
