/* Reads one directory into the tree. */
#include "src/index/internal.h"

#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/policy/secrets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define FOR_LISTING (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct directory *directory_new(struct tree *tree, struct directory *parent, const char *name)
{
    const size_t size = strlen(name) + 1;
    struct directory *directory = calloc(1, sizeof(*directory) + size);
    if (!directory)
        return NULL;
    directory->parent = parent;
    memcpy(directory->name, name, size);
    tree->count++;
    return directory;
}

static int compare_name(const void *name, const void *child)
{
    return strcmp(name, (*(struct directory *const *)child)->name);
}

static int compare_children(const void *a, const void *b)
{
    return compare_name((*(struct directory *const *)a)->name, b);
}

struct directory *directory_child(const struct directory *directory, const char *name)
{
    struct directory **found = directory->count == 0
                                   ? NULL
                                   : bsearch(name, directory->children, directory->count,
                                             sizeof(struct directory *), compare_name);
    return found ? *found : NULL;
}

void directory_path(const struct directory *directory, struct buf *out)
{
    if (!directory->parent)
        return;
    directory_path(directory->parent, out);
    buf_puts(out, directory->name);
    buf_putc(out, '/');
}

char *directory_relative(const struct directory *directory)
{
    struct buf path = {0};
    directory_path(directory, &path);
    buf_truncate(&path, path.length - (path.length > 0));
    return buf_take(&path);
}

static void clear(struct tree *tree, struct directory *directory);

static void free_children(struct tree *tree, struct directory *directory)
{
    for (size_t i = 0; i < directory->count; i++) {
        clear(tree, directory->children[i]);
        free(directory->children[i]);
    }
    tree->count -= directory->count;
    free(directory->children);
    directory->children = NULL;
    directory->count = 0;
}

static void clear(struct tree *tree, struct directory *directory)
{
    free_children(tree, directory);
    strv_free(&directory->found);
    if (directory->listed)
        notify_remove(tree->notify, &directory->mark);
    directory->listed = false;
    directory->digest = 0;
}

/* Whatever made it go, undo hears of it: its parent may have nothing to report. */
static void report_dropped(struct tree *tree, const struct directory *directory)
{
    if (directory->mark.level == NOTIFY_LISTING)
        return;
    if (directory->parent && tree->dropped.count < NOTIFY_NAMES_MAX)
        strv_adopt(&tree->dropped, directory_relative(directory));
    else
        tree->lost_track = true;
}

void directory_forget(struct tree *tree, struct directory *directory)
{
    report_dropped(tree, directory);
    clear(tree, directory);
}

/* DT_DIR, another type, or DT_UNKNOWN if it cannot be told. */
static unsigned type_of(DIR *listing, const struct dirent *entry)
{
    struct stat info;
    if (entry->d_type != DT_UNKNOWN ||
        fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return entry->d_type;
    return S_ISDIR(info.st_mode) ? DT_DIR : DT_REG;
}

/* Sets the fields that describe the entries, and adds a new node to `fresh` for each child. */
static int read_entries(struct tree *tree, struct directory *directory, DIR *listing,
                        struct buf *fresh)
{
    strv_free(&directory->found);
    directory->has_files = directory->truncated = false;
    for (const struct dirent *entry; (errno = 0, entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        if (secrets_is_sought(name))
            strv_add(&directory->found, name);
        /* In doubt it counts as both, and the attempt to list it gives the error. */
        const unsigned type = type_of(listing, entry);
        directory->has_files |= type != DT_DIR;
        if (type != DT_DIR && type != DT_UNKNOWN)
            continue;
        if (tree->count - directory->count >= tree->most) {
            directory->truncated = true;
        } else {
            struct directory *child = buf_reserve(fresh, sizeof(struct directory *))
                                          ? directory_new(tree, directory, name)
                                          : NULL;
            if (!child)
                return ENOMEM;
            child->entry_inode = entry->d_ino;
            buf_append(fresh, &child, sizeof(struct directory *));
        }
    }
    const int error = errno;
    strv_sort(&directory->found);
    return directory->found.failed ? ENOMEM : error;
}

/* Keeps what is known of each child that is still the same directory. An inode's number is used
 * again only after its watch has reported its end. */
static void adopt(struct tree *tree, struct directory *directory, struct buf *fresh)
{
    const size_t count = fresh->length / sizeof(struct directory *);
    struct directory **children = count ? (void *)buf_take(fresh) : NULL;
    if (children)
        qsort(children, count, sizeof(struct directory *), compare_children);
    for (size_t i = 0; i < directory->count; i++) {
        struct directory *old = directory->children[i];
        struct directory **new =
            children ? bsearch(old->name, children, count, sizeof(struct directory *), compare_name)
                     : NULL;
        if (new && (*new)->entry_inode == old->entry_inode) {
            directory->children[i] = *new;
            *new = old;
        } else {
            report_dropped(tree, old);
        }
    }
    free_children(tree, directory);
    directory->children = children;
    directory->count = children ? count : 0;
}

/* If the name has passed to another directory, all that was known of it is dropped. */
static void watch(struct tree *tree, struct directory *directory, int fd, const struct stat *info,
                  enum notify_level level)
{
    const bool crosses = !directory->parent || directory->parent->device != (uint64_t)info->st_dev;
    if (tree->notify && crosses && !notify_sees_all(fd))
        tree_stop_watching(tree, TREE_REMOTE);
    enum notify_outcome outcome = notify_add(tree->notify, &directory->mark, fd, level);
    if (directory->listed && (outcome == NOTIFY_NEW || directory->inode != info->st_ino ||
                              directory->device != (uint64_t)info->st_dev)) {
        directory_forget(tree, directory);
        outcome = notify_add(tree->notify, &directory->mark, fd, NOTIFY_LISTING);
    }
    if (outcome == NOTIFY_NO_ROOM)
        tree_stop_watching(tree, TREE_OVER_BUDGET);
    directory->listed = true;
    directory->device = (uint64_t)info->st_dev;
    directory->inode = info->st_ino;
}

/* 0 if `name` in `holder` is `known`, ESTALE if it is not, or the errno of a failure to tell. */
static int check_at(int holder, const char *name, const struct directory *known)
{
    struct stat info;
    if ((name ? fstatat(holder, name, &info, AT_SYMLINK_NOFOLLOW) : fstat(holder, &info)) != 0)
        return errno == ENOENT ? ESTALE : errno;
    return (uint64_t)info.st_dev == known->device && info.st_ino == known->inode ? 0 : ESTALE;
}

/* A command can swap any directory on the way and swap it back, which would leave the watch on the
 * wrong one for good. So the name is checked in the known parent, once any move would be reported.
 */
static int read_directory(struct tree *tree, struct directory *directory, enum notify_level level)
{
    const struct directory *parent = directory->parent;
    const char *name = parent ? directory->name : ".";
    AUTO_FREE char *way = directory_relative(parent ? parent : directory);
    const int root = tree_descriptor(tree);
    if (!way || root < 0)
        return way ? errno : ENOMEM;
    AUTO_CLOSE int holder = openat(root, *way ? way : ".", FOR_LISTING);
    AUTO_CLOSE int fd = holder < 0 ? -1 : openat(holder, name, FOR_LISTING);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return errno;
    watch(tree, directory, fd, &info, level);
    int doubt = parent ? check_at(holder, NULL, parent) : 0;
    if (parent && !doubt)
        doubt = check_at(holder, name, directory);
    if (doubt) {
        for (struct directory *above = directory->parent; above; above = above->parent)
            above->mark.stale = true;
        return doubt;
    }
    directory->mark.stale = false;
    directory->stamp = file_changed_just_now(&info) ? 0 : file_stamp(&info);
    DIR *listing = fdopendir(fd);
    if (!listing)
        return errno;
    fd_take(&fd);
    AUTO_BUF struct buf fresh = {0};
    const int error = read_entries(tree, directory, listing, &fresh);
    closedir(listing);
    fresh.failed = false;
    adopt(tree, directory, &fresh);
    return error;
}

int directory_read(struct tree *tree, struct directory *directory, enum notify_level level)
{
    const int error = read_directory(tree, directory, level);
    if (error)
        directory_forget(tree, directory);
    return error;
}

int tree_list(struct tree *tree, struct directory *directory)
{
    return directory->listed && !directory->mark.stale && !directory->truncated
               ? 0
               : directory_read(tree, directory, directory->mark.level);
}
