/* The open trees, and whether each one's watches can be believed. */
#include "src/index/internal.h"

#include "src/os/fd.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define RESUME_AFTER_S 60

/* Never held across a file system call. */
static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static struct link shared_trees;

static void set_watch(struct tree *tree, struct notify *notify, enum tree_coverage coverage)
{
    pthread_mutex_lock(&registry);
    struct notify *old = tree->notify;
    tree->notify = notify;
    tree->coverage = coverage;
    pthread_mutex_unlock(&registry);
    notify_free(old);
}

/* Part of a tree's watches prove nothing, and other workspaces may need them. */
void tree_stop_watching(struct tree *tree, enum tree_coverage why)
{
    /* With room in the budget, it was other programs that spent the user's watches. */
    tree->resume_at = notify_usage().room > 0 ? time(NULL) + RESUME_AFTER_S : 0;
    set_watch(tree, NULL, why);
}

/* A tree starts over budget, so that its first use starts the watching. */
static struct tree *make(const char *root, enum tree_use use)
{
    struct tree *tree = calloc(1, sizeof(*tree));
    if (!tree)
        return NULL;
    const bool watched = (use == TREE_SHARED || use == TREE_PRIVATE) && notify_usage().budget > 0;
    *tree = (struct tree){.root = strdup(root),
                          .coverage = watched ? TREE_OVER_BUDGET : TREE_NOT_WATCHED,
                          .descriptor = -1};
    tree->top = directory_new(tree, NULL, "");
    if (!tree->root || !tree->top || pthread_mutex_init(&tree->lock, NULL) != 0) {
        free(tree->root);
        free(tree->top);
        free(tree);
        return NULL;
    }
    if (use == TREE_SHARED)
        list_append(&shared_trees, &tree->link);
    return tree;
}

struct tree *tree_open(const char *root, enum tree_use use)
{
    struct tree *found = NULL;
    pthread_mutex_lock(&registry);
    LIST_EACH (tree, &shared_trees, struct tree, link)
        if ((use == TREE_SHARED || use == TREE_ONCE) && strcmp(tree->root, root) == 0)
            found = tree;
    if (found || (found = make(root, use)))
        found->holds++;
    pthread_mutex_unlock(&registry);
    return found;
}

void tree_close(struct tree **closed)
{
    struct tree *tree = *closed;
    *closed = NULL;
    pthread_mutex_lock(&registry);
    const bool last = tree && --tree->holds == 0;
    if (last)
        list_remove(&tree->link);
    pthread_mutex_unlock(&registry);
    if (!last)
        return;
    tree_stop_watching(tree, TREE_NOT_WATCHED);
    directory_forget(tree, tree->top);
    pthread_mutex_destroy(&tree->lock);
    strv_free(&tree->dropped);
    buf_free(&tree->mounts);
    free(tree->top);
    free(tree->root);
    free(tree);
}

const char *tree_root(const struct tree *tree)
{
    return tree->root;
}

struct notify_clock tree_clock(struct tree *tree)
{
    pthread_mutex_lock(&registry);
    struct notify_clock clock = notify_collect(tree->notify);
    pthread_mutex_unlock(&registry);
    return clock;
}

void trees_list_unwatched(struct strv *roots)
{
    pthread_mutex_lock(&registry);
    LIST_EACH (tree, &shared_trees, struct tree, link)
        if (tree->coverage == TREE_OVER_BUDGET || tree->coverage == TREE_REMOTE)
            strv_add(roots, tree->root);
    pthread_mutex_unlock(&registry);
}

int tree_descriptor(struct tree *tree)
{
    if (tree->descriptor < 0)
        tree->descriptor = open(tree->root, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return tree->descriptor;
}

/* A directory above the root can be renamed without any watch in the tree being told. */
static void confirm_root(struct tree *tree)
{
    struct stat info;
    struct directory *top = tree->top;
    if (top->listed && (lstat(tree->root, &info) != 0 || top->inode != info.st_ino ||
                        top->device != (uint64_t)info.st_dev))
        directory_forget(tree, top);
}

/* Whether a mount in the tree, or above it, has come or gone. */
static bool read_mounts(struct tree *tree)
{
    AUTO_BUF struct buf before = tree->mounts;
    tree->mounts = (struct buf){0};
    notify_read_mounts(tree->root, &tree->mounts);
    return tree->mounts.failed || strcmp(buf_text(&before), buf_text(&tree->mounts)) != 0;
}

static void resume_watching(struct tree *tree)
{
    struct notify *notify =
        time(NULL) >= tree->resume_at && notify_usage().room > tree->count ? notify_new() : NULL;
    if (!notify)
        return;
    directory_forget(tree, tree->top);
    set_watch(tree, notify, TREE_WATCHED);
    tree->seen = (struct notify_clock){0};
    read_mounts(tree);
}

/* Locks the tree, and notes whether anything may have happened unreported. */
static struct notify_clock begin(struct tree *tree)
{
    pthread_mutex_lock(&tree->lock);
    if (tree->coverage == TREE_OVER_BUDGET)
        resume_watching(tree);
    const struct notify_clock clock = notify_collect(tree->notify);
    const bool mounted = tree->notify && clock.mounts != tree->seen.mounts && read_mounts(tree);
    if (!tree->notify || mounted || clock.overflows != tree->seen.overflows)
        tree->unsure_of_listings = tree->unsure_of_files = true;
    tree->seen = clock;
    confirm_root(tree);
    return clock;
}

struct directory *tree_enter(struct tree *tree, bool distrust, uint64_t *clock)
{
    *clock = begin(tree).listings;
    tree->most = TREE_DIRECTORIES_MAX;
    if (distrust || tree->unsure_of_listings)
        tree_compare(tree, NULL);
    tree->unsure_of_listings = false;
    return tree->top;
}

enum tree_coverage tree_leave(struct tree *tree)
{
    const enum tree_coverage coverage = tree->coverage;
    fd_close(&tree->descriptor);
    pthread_mutex_unlock(&tree->lock);
    return coverage;
}

/* The caller has seen the directory, so a listing that lacks it is out of date. */
static struct directory *descend(struct tree *tree, const char *path)
{
    struct directory *directory = tree->top;
    while (directory && *path) {
        char name[NAME_MAX + 1];
        const size_t length = strcspn(path, "/");
        snprintf(name, sizeof(name), "%.*s", (int)length, path);
        path += length + (path[length] == '/');
        if (!directory->truncated)
            tree_list(tree, directory);
        if (!directory->truncated && !directory_child(directory, name))
            directory_read(tree, directory, directory->mark.level);
        directory = directory_child(directory, name);
    }
    return directory;
}

enum tree_following tree_follow(struct tree *tree, const char *path, enum notify_level level)
{
    pthread_mutex_lock(&tree->lock);
    tree->most = TREE_FOLLOWED_MAX;
    struct directory *directory = descend(tree, path);
    if (directory && directory->listed)
        tree_list(tree, directory);
    const bool is_new = !directory || directory->mark.level != level;
    if (is_new && directory) {
        directory->digest = 0;
        directory_read(tree, directory, level);
    }
    const bool failed = !directory || directory->mark.level != level;
    tree->lost_track |= failed;
    tree_leave(tree);
    return failed ? TREE_NOT_FOLLOWED : is_new ? TREE_FOLLOWED_FROM_NOW : TREE_FOLLOWED_ALL_ALONG;
}

static void add_reported(struct tree *tree, struct tree_changes *changes)
{
    json_t *names = NULL;
    /* A command that still runs can go on adding directories; they wait for the next call. */
    for (size_t left = tree->count; left > 0; left--) {
        struct notify_mark *mark = notify_next(tree->notify, &names);
        if (!mark)
            return;
        const struct directory *directory = CONTAINER_OF(mark, struct directory, mark);
        AUTO_BUF struct buf way = {0};
        directory_path(directory, &way);
        changes->everything |= way.failed;
        if (!names)
            strv_adopt(&changes->directories, directory_relative(directory));
        for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
            strv_addf(&changes->entries, "%s%s", buf_text(&way), json_object_iter_key(at));
        json_decref(names);
    }
}

void tree_take_changes(struct tree *tree, struct tree_changes *changes)
{
    *changes = (struct tree_changes){.clock = begin(tree).files};
    if (tree->unsure_of_files)
        tree_compare(tree, &changes->directories);
    changes->entries = tree->dropped;
    tree->dropped = (struct strv){0};
    add_reported(tree, changes);
    changes->everything |= tree->lost_track || tree->top->mark.level != NOTIFY_FILES ||
                           changes->entries.failed || changes->directories.failed;
    tree->unsure_of_files = tree->lost_track = false;
    tree_leave(tree);
}

void tree_changes_free(struct tree_changes *changes)
{
    strv_free(&changes->entries);
    strv_free(&changes->directories);
}
