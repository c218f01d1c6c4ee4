#include "src/undo/restore.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/undo/contents.h"
#include "src/undo/history.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

#define TEMPORARY_SIZE 32

struct restorer {
    struct index *index;
    int root;
    json_t *kept;
    json_t *modes; /* for the end, by path: of directories that had to be writable meanwhile */
};

static bool defer_mode(struct restorer *restorer, const char *path, uint32_t mode)
{
    errno = ENOMEM;
    return json_object_set_new_nocheck(restorer->modes, path, json_integer(mode & 07777)) == 0;
}

bool restore_must_open(uint32_t mode)
{
    return S_ISDIR(mode) && (mode & S_IRWXU) != S_IRWXU;
}

/* Opens the directory that holds `path`, making each on the way writable. Those on the way to a
 * repository outside the workspace, which the store does not have, are only passed through. */
static int reach(struct restorer *restorer, const char *path, bool create)
{
    char way[PATH_MAX];
    bool inside = !path_within(path, "..");
    int directory = fcntl(restorer->root, F_DUPFD_CLOEXEC, 0);
    for (const char *slash = path; directory >= 0 && (slash = strchr(slash, '/')); slash++) {
        AUTO_CLOSE int parent = directory;
        struct stat info;
        snprintf(way, sizeof(way), "%.*s", (int)(slash - path), path);
        const char *name = path_name(way);
        const bool covered = inside || index_entry(restorer->index, way).mode;
        if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0) {
            if (create && inside && mkdirat(parent, name, 0755) != 0 && errno != EEXIST)
                return -1;
        } else if (covered && restore_must_open(info.st_mode) &&
                   (json_object_get(restorer->modes, way) ||
                    defer_mode(restorer, way, info.st_mode))) {
            file_open_to_owner(parent, name, info.st_mode);
        }
        inside = covered;
        directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return directory;
}

void restore_look(int root, struct restore_item *item)
{
    AUTO_CLOSE int directory = index_open_parent(root, item->path);
    item->exists = directory >= 0 &&
                   fstatat(directory, path_name(item->path), &item->seen, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Whether the store holds the file that is there now. */
static bool is_held(const struct restore_item *item, const struct stat *now)
{
    const struct stat *seen = &item->seen;
    return item->exists && item->current.mode == now->st_mode && entry_is_saved(&item->current) &&
           seen->st_ino == now->st_ino && seen->st_size == now->st_size &&
           seen->st_mtim.tv_sec == now->st_mtim.tv_sec &&
           seen->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

static void note_kept(struct restorer *restorer, const char *path, const char *moved_to)
{
    if (json_array_size(restorer->kept) < 10 * HISTORY_LISTED_MAX)
        json_array_append_new(restorer->kept,
                              json_pack("{s:o, s:o*}", "path", json_text(path), "moved_to",
                                        moved_to ? json_text(moved_to) : NULL));
}

/* The name keeps its start, so that a .env file stays masked. Any other mask goes by the path. */
static bool move_aside(struct restorer *restorer, int directory, const char *path)
{
    struct timespec now;
    char aside[PATH_MAX + 64];
    const char *name = path_name(path);
    errno = EPERM;
    for (size_t i = 0; i < restorer->index->masked.count; i++)
        if (path_within(restorer->index->masked.items[i], path))
            return false;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(aside, sizeof(aside), "%.*s%.200s.sbx-kept-%llx%08lx", (int)(name - path), path, name,
             (long long)now.tv_sec, (unsigned long)now.tv_nsec);
    if (renameat(directory, name, directory, path_name(aside)) != 0)
        return false;
    note_kept(restorer, path, aside);
    return true;
}

/* Takes away what is at the path, unless a rename can replace it or it can stay. */
static bool clear(struct restorer *restorer, struct restore_item *item)
{
    const char *name = path_name(item->path);
    AUTO_CLOSE int directory = reach(restorer, item->path, false);
    struct stat now;
    if (directory < 0 || fstatat(directory, name, &now, AT_SYMLINK_NOFOLLOW) != 0) {
        item->done = item->wanted.mode == 0;
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    }
    const bool is_directory = S_ISDIR(now.st_mode);
    if (is_directory ? S_ISDIR(item->wanted.mode)
                     : item->wanted.mode && !S_ISDIR(item->wanted.mode) && is_held(item, &now))
        return true;
    if (is_directory ? unlinkat(directory, name, AT_REMOVEDIR) == 0
                     : is_held(item, &now) && unlinkat(directory, name, 0) == 0) {
        json_object_del(restorer->modes, item->path);
        item->done = item->wanted.mode == 0;
        return true;
    }
    if (item->wanted.mode)
        return move_aside(restorer, directory, item->path);
    note_kept(restorer, item->path, NULL);
    return true;
}

/* The name follows from the content, so that what a killed restore left can be found. */
static void name_temporary(char name[TEMPORARY_SIZE], const struct entry *wanted)
{
    uint64_t start = 0;
    memcpy(&start, wanted->hash, sizeof(start));
    snprintf(name, TEMPORARY_SIZE, ".sbx-undo-%016llx", (unsigned long long)start);
}

void restore_remove_temporary(int root, const char *path, const struct entry *wanted)
{
    char temporary[TEMPORARY_SIZE];
    AUTO_CLOSE int directory = wanted->mode ? index_open_parent(root, path) : -1;
    name_temporary(temporary, wanted);
    if (directory >= 0)
        unlinkat(directory, temporary, 0);
}

/* The daemon may own the new file where another user owned the old, so set-id bits are dropped. */
static bool write_temporary(struct restorer *restorer, int directory, const char *temporary,
                            const struct entry *wanted)
{
    AUTO_BUF struct buf target = {0};
    if (S_ISLNK(wanted->mode))
        return contents_load(&restorer->index->store, wanted, PATH_MAX, -1, &target) &&
               symlinkat(buf_text(&target), directory, temporary) == 0;
    AUTO_CLOSE int fd = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && contents_load(&restorer->index->store, wanted, UINT64_MAX, fd, NULL) &&
           fchmod(fd, wanted->mode & 0777) == 0;
}

static bool create(struct restorer *restorer, struct restore_item *item)
{
    const char *name = path_name(item->path);
    AUTO_CLOSE int directory = reach(restorer, item->path, true);
    if (directory < 0)
        return false;
    if (S_ISDIR(item->wanted.mode))
        return item->done = (mkdirat(directory, name, 0700) == 0 || errno == EEXIST) &&
                            defer_mode(restorer, item->path, item->wanted.mode);
    char temporary[TEMPORARY_SIZE];
    struct stat now;
    name_temporary(temporary, &item->wanted);
    unlinkat(directory, temporary, 0);
    item->done = write_temporary(restorer, directory, temporary, &item->wanted) &&
                 (fstatat(directory, name, &now, AT_SYMLINK_NOFOLLOW) != 0 || is_held(item, &now) ||
                  move_aside(restorer, directory, item->path)) &&
                 renameat(directory, temporary, directory, name) == 0;
    const int error = errno;
    if (!item->done)
        unlinkat(directory, temporary, 0);
    errno = error;
    return item->done;
}

/* Sets the mode if `path` is a directory, and has mode `expected` or that is 0. */
static bool set_mode(int root, const char *path, uint32_t mode, uint32_t expected)
{
    AUTO_CLOSE int parent = index_open_parent(root, path);
    struct stat info;
    return parent < 0 || fstatat(parent, path_name(path), &info, AT_SYMLINK_NOFOLLOW) != 0 ||
           !S_ISDIR(info.st_mode) || (expected && info.st_mode != expected) ||
           (info.st_mode & 07777) == (mode & 07777) ||
           fchmodat(parent, path_name(path), (mode_t)(mode & 07777), AT_SYMLINK_NOFOLLOW) == 0;
}

void restore_close_directory(int root, const char *path, uint32_t mode)
{
    set_mode(root, path, mode, mode | S_IRWXU);
}

static bool fail(const char *path, struct error *err)
{
    return error_set(err, ERROR_EXECUTION,
                     "%s could not be restored: %s. Nothing is lost; mend that, and give "
                     "the same command again to finish",
                     path,
                     errno == ELOOP || errno == ENOTDIR
                         ? "a file or a symlink stands where its directory was"
                         : strerror(errno));
}

/* Children come first, while their parents can still be entered. */
static bool set_modes(struct restorer *restorer, struct error *err)
{
    AUTO_STRV struct strv paths = {0};
    json_t *modes = restorer->modes;
    for (void *at = json_object_iter(modes); at; at = json_object_iter_next(modes, at))
        strv_add(&paths, json_object_iter_key(at));
    strv_sort(&paths);
    bool ok = !paths.failed || error_no_memory(err);
    for (size_t i = paths.count; i-- > 0;) {
        const char *path = paths.items[i];
        if (!set_mode(restorer->root, path,
                      (uint32_t)json_integer_value(json_object_get(modes, path)), 0))
            ok = fail(path, err);
    }
    return ok;
}

bool restore_items(struct index *index, int root, struct restore_item *items, size_t count,
                   json_t *kept, struct error *err)
{
    AUTO_JSON json_t *modes = json_object();
    struct restorer restorer = {index, root, kept, modes};
    const struct restore_item *failed = NULL;
    for (size_t i = count; !failed && i-- > 0;)
        failed = clear(&restorer, &items[i]) ? NULL : &items[i];
    for (size_t i = 0; !failed && i < count; i++)
        failed = !items[i].wanted.mode || create(&restorer, &items[i]) ? NULL : &items[i];
    struct error later;
    if (failed)
        fail(failed->path, err);
    return set_modes(&restorer, failed ? &later : err) && !failed;
}
