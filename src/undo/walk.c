#include "src/undo/walk.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/policy/secrets.h"
#include "src/undo/contents.h"
#include "src/undo/read-ahead.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define DEPTH_MAX 64
#define DISK_RESERVE (256 * MIB) /* which the store leaves to the user */

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

struct walk walk_begin(struct index *index, uint64_t save_ms)
{
    struct statvfs disk;
    const uint64_t size = store_size(&index->store);
    const uint64_t free_bytes = fstatvfs(index->store.lock, &disk) == 0
                                    ? (uint64_t)disk.f_bavail * disk.f_frsize
                                    : UINT64_MAX;
    const uint64_t in_store = index->settings.max_size > size ? index->settings.max_size - size : 0;
    const uint64_t on_disk = free_bytes > DISK_RESERVE ? free_bytes - DISK_RESERVE : 0;
    index->is_disk_low = on_disk < min_size(index->settings.max_file_size, DISK_RESERVE);
    index->was_disk_low |= index->is_disk_low;
    return (struct walk){.index = index,
                         .moment = INDEX_AFTER,
                         .deadline_ms = now_ms() + save_ms,
                         .room = in_store < on_disk ? in_store : on_disk};
}

bool walk_is_late(const struct walk *walk)
{
    return now_ms() > walk->deadline_ms;
}

bool walk_is_closed(const struct strv *closed, const char *path)
{
    char way[PATH_MAX];
    snprintf(way, sizeof(way), "%s", path);
    for (char *end = way + strlen(way); closed && closed->count > 0 && end;
         end = strrchr(way, '/')) {
        *end = '\0';
        if (strv_has_sorted(closed, way))
            return true;
    }
    return false;
}

bool walk_skips(const struct walk *walk, const char *path)
{
    const struct scope *scope = walk->scope;
    return scope && (walk_is_closed(&scope->closed, path) ||
                     (path_within(path, "..") &&
                      !(scope->repository && path_within(path, scope->repository))));
}

struct entry index_entry(struct index *index, const char *path)
{
    char directory[PATH_MAX];
    const char *name = path_split(path, directory);
    sqlite3_stmt *rows =
        store_query(&index->store,
                    "SELECT mode, content, hash, stamp FROM files WHERE directory = ? AND name = ?",
                    "tt", directory, name);
    const struct entry entry =
        store_next(&index->store, rows) ? store_entry(rows, 0) : (struct entry){0};
    sqlite3_reset(rows);
    return entry;
}

/* `info` may be NULL for a path that no longer exists. */
static void put(struct walk *walk, const char *path, const struct entry *old,
                const struct entry *new, const struct stat *info)
{
    struct store *store = &walk->index->store;
    char directory[PATH_MAX];
    const char *name = path_split(path, directory);
    if (info)
        store_run(store, "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "tteii", directory,
                  name, new, (int64_t)info->st_mtime,
                  (int64_t)(S_ISREG(new->mode) ? info->st_nlink : 1));
    else
        store_run(store, "DELETE FROM files WHERE directory = ? AND name = ?", "tt", directory,
                  name);
    walk->index->rules_changed |= strcmp(name, ".gitignore") == 0 && !entry_same(old, new);
    if (walk->recording && !entry_same(old, new))
        recording_add(store, walk->recording, path, old, new);
}

static void list_stored(struct walk *walk, const char *path, struct strv *names)
{
    struct store *store = &walk->index->store;
    sqlite3_stmt *rows =
        store_query(store, "SELECT name FROM files WHERE directory = ? ORDER BY name", "t", path);
    while (store_next(store, rows))
        strv_add(names, store_text(rows, 0));
    if (names->failed)
        store->failure = SQLITE_NOMEM;
}

static bool join(char out[PATH_MAX], const char *path, const char *name)
{
    return snprintf(out, PATH_MAX, "%s%s%s", path, *path ? "/" : "", name) < PATH_MAX;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static void forget_under(struct walk *walk, const char *path)
{
    AUTO_STRV struct strv names = {0};
    list_stored(walk, path, &names);
    ignored_forget(&walk->index->ignored, path);
    for (size_t i = 0; i < names.count; i++) {
        char child[PATH_MAX];
        if (!join(child, path, names.items[i]))
            continue;
        const struct entry old = index_entry(walk->index, child);
        if (S_ISDIR(old.mode))
            forget_under(walk, child);
        put(walk, child, &old, &(struct entry){0}, NULL);
    }
}

/* A directory that is covered stays so until the index is next opened. Otherwise one command could
 * have it ignored, and the next destroy it. */
static bool leaves_out(const struct walk *walk, const char *path, const struct entry *old)
{
    struct index *index = walk->index;
    if (S_ISDIR(old->mode) && walk->moment == INDEX_AFTER)
        return old->content == CONTENT_IGNORED;
    const bool covered =
        S_ISDIR(old->mode) && old->content != CONTENT_IGNORED && index->state != INDEX_UNREAD;
    return ignored_by_policy(&index->settings.exclude, path, true) ||
           ignored_directory(&index->ignored, path, !covered);
}

static int64_t stamp_of(const struct stat *info)
{
    return (int64_t)file_stamp(info);
}

static void save(struct walk *walk, int directory, const char *name, const struct stat *info,
                 struct entry *entry)
{
    const bool recent = file_changed_just_now(info);
    contents_save(&walk->index->store, directory, name, entry, &walk->room);
    if (recent && entry_is_saved(entry))
        entry->stamp = 0;
}

static enum content why_unsaved(const struct index *index, const char *path,
                                const struct stat *info)
{
    if (!S_ISREG(info->st_mode) && !S_ISLNK(info->st_mode))
        return CONTENT_SPECIAL;
    if ((S_ISREG(info->st_mode) && secrets_is_env_file(path_name(path))) ||
        walk_is_closed(&index->masked, path))
        return CONTENT_SECRET;
    if (ignored_by_policy(&index->settings.exclude, path, false))
        return CONTENT_IGNORED;
    return (uint64_t)info->st_size > index->settings.max_file_size ? CONTENT_TOO_LARGE
                                                                   : CONTENT_PENDING;
}

static void compare_file(struct walk *walk, int directory, const char *path,
                         const struct entry *old, const struct stat *info, bool suspect)
{
    struct entry new = {.mode = info->st_mode,
                        .content = why_unsaved(walk->index, path, info),
                        .stamp = stamp_of(info)};
    const bool retries = new.content == CONTENT_PENDING && !entry_is_saved(old) &&
                         (walk->shallow || walk->index->state == INDEX_UNREAD);
    if (old->mode == new.mode && old->stamp == new.stamp && !retries &&
        !(suspect && entry_is_saved(old)))
        return;
    /* A new file can wait, so that the newest are saved first. */
    const bool waits = old->mode == 0 && walk->moment == INDEX_BEFORE;
    if (new.content == CONTENT_PENDING && !waits && !walk_is_late(walk))
        save(walk, directory, path_name(path), info, &new);
    walk->index->has_pending |= new.content == CONTENT_PENDING;
    walk->found_link |= S_ISREG(new.mode) && info->st_nlink > 1 && old->mode == 0;
    if (suspect && old->stamp == new.stamp &&entry_same(old, &new) && old->content == new.content)
        return;
    put(walk, path, old, &new, info);
}

/* Has the tree report the directory's changes. True unless it has done so all along. */
static bool follow(struct walk *walk, const char *path, enum notify_level level)
{
    struct index_root *root =
        &walk->index->roots[path_within(path, "..") ? ROOT_REPOSITORY : ROOT_WORKSPACE];
    const char *rest = path + strlen(root->path);
    const enum tree_following following = tree_follow(root->tree, rest + (*rest == '/'), level);
    if (following == TREE_NOT_FOLLOWED)
        root->clock = 0;
    return following != TREE_FOLLOWED_ALL_ALONG;
}

static void compare_entries(struct walk *walk, int directory, const char *path, enum scrutiny look);

/* An edited .gitignore counts from the next command on, and one in a new directory at once. */
static void enter(struct walk *walk, int directory, const char *path, enum scrutiny look,
                  bool is_new)
{
    if (follow(walk, path, NOTIFY_FILES) || is_new || look == LOOK_CONTENT)
        look = LOOK_WHOLE;
    if (look == LOOK_STATUS)
        return;
    if (is_new || walk->moment == INDEX_BEFORE)
        ignored_read(&walk->index->ignored, directory, path);
    compare_entries(walk, directory, path, look == LOOK_WHOLE ? LOOK_WHOLE : LOOK_STATUS);
}

void walk_directory(struct walk *walk, int directory, const char *path, enum scrutiny look)
{
    enter(walk, directory, path, look, false);
}

static void compare_directory(struct walk *walk, int parent, const char *path,
                              const struct entry *old, const struct stat *info, enum scrutiny look)
{
    const bool reachable = depth_of(path) < DEPTH_MAX && strlen(path) + NAME_MAX + 2 <= PATH_MAX;
    AUTO_CLOSE int fd =
        reachable ? openat(parent, path_name(path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                  : -1;
    struct entry new = {.mode = info->st_mode};
    if (leaves_out(walk, path, old))
        new = (struct entry){info->st_mode, CONTENT_IGNORED, .stamp = stamp_of(info)};
    else if (fd < 0 || faccessat(fd, ".", X_OK, 0) != 0)
        new.content = CONTENT_UNREADABLE;
    const bool is_new = !S_ISDIR(old->mode) || old->content != new.content;
    if (is_new || !entry_same(old, &new))
        put(walk, path, old, &new, info);
    if (new.content == CONTENT_IGNORED && is_new) {
        struct walk unrecorded = *walk;
        unrecorded.recording = NULL;
        forget_under(&unrecorded, path);
    }
    if (walk->shallow || fd < 0)
        return;
    if (entry_is_saved(&new))
        enter(walk, fd, path, look, is_new);
    else if (new.content == CONTENT_IGNORED)
        follow(walk, path, NOTIFY_ENTRIES);
}

/* Most macOS volumes also find a file by its name in another case, which is another path here. */
static bool look_up(int directory, const char *name, struct stat *info)
{
    if (fstatat(directory, name, info, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
#ifdef __APPLE__
    char spelt[PATH_MAX];
    AUTO_CLOSE int fd = S_ISREG(info->st_mode) || S_ISDIR(info->st_mode) || S_ISLNK(info->st_mode)
                            ? openat(directory, name, O_RDONLY | O_SYMLINK | O_NONBLOCK | O_CLOEXEC)
                            : -1;
    if (fd >= 0 && fcntl(fd, F_GETPATH, spelt) == 0 && strcmp(path_name(spelt), name) != 0 &&
        strcasecmp(path_name(spelt), name) == 0) {
        errno = ENOENT;
        return false;
    }
#endif
    return true;
}

void walk_path(struct walk *walk, int directory, const char *path, enum scrutiny look)
{
    struct stat info;
    if (walk->index->store.failure || walk_skips(walk, path))
        return;
    const struct entry old = index_entry(walk->index, path);
    const bool exists = look_up(directory, path_name(path), &info);
    if (!exists && (errno != ENOENT || old.mode == 0))
        return;
    if (S_ISDIR(old.mode) && !(exists && S_ISDIR(info.st_mode)))
        forget_under(walk, path);
    if (!exists)
        put(walk, path, &old, &(struct entry){0}, NULL);
    else if (S_ISDIR(info.st_mode))
        compare_directory(walk, directory, path, &old, &info, look);
    else
        compare_file(walk, directory, path, &old, &info, look == LOOK_CONTENT);
}

static void compare_entries(struct walk *walk, int directory, const char *path, enum scrutiny look)
{
    AUTO_STRV struct strv stored = {0};
    AUTO_FREE char *child = malloc(PATH_MAX);
    list_stored(walk, path, &stored);
    AUTO_CLOSE int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd >= 0 && child ? fdopendir(fd) : NULL;
    if (!listing) {
        walk->index->store.failure = SQLITE_CANTOPEN;
        return;
    }
    fd_take(&fd);
    for (size_t i = 0; i < stored.count; i++)
        if (join(child, path, stored.items[i]))
            walk_path(walk, directory, child, look);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            !strv_has_sorted(&stored, entry->d_name) && join(child, path, entry->d_name))
            walk_path(walk, directory, child, look);
    closedir(listing);
}

static struct entry read_pending(struct walk *walk, int root, const char *path,
                                 const struct entry *old)
{
    AUTO_CLOSE int directory = index_open_parent(root, path);
    const char *name = path_name(path);
    struct entry new = *old;
    struct stat info;
    if (walk_is_closed(&walk->index->masked, path))
        new.content = CONTENT_SECRET;
    else if (fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
             stamp_of(&info) == old->stamp)
        save(walk, directory, name, &info, &new);
    if (fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
        stamp_of(&info) != old->stamp || new.content == CONTENT_PENDING)
        return (struct entry){old->mode, CONTENT_LATE, .stamp = old->stamp};
    return new;
}

/* `file` is what was read ahead, if anything. */
static void save_pending(struct walk *walk, int root, const char *path,
                         const struct read_file *file)
{
    struct store *store = &walk->index->store;
    char parent[PATH_MAX];
    const char *name = path_split(path, parent);
    const struct entry old = index_entry(walk->index, path);
    struct entry new = old;
    if (file && stamp_of(&file->info) == old.stamp && !walk_is_closed(&walk->index->masked, path)) {
        memcpy(new.hash, file->hash, sizeof(new.hash));
        new.content =
            contents_add(store, file->data, (size_t)file->info.st_size, new.hash, &walk->room);
    } else {
        new = read_pending(walk, root, path, &old);
    }
    store_run(store,
              "UPDATE files SET mode = ?, content = ?, hash = ?, stamp = ? WHERE directory = ? AND "
              "name = ?",
              "ett", &new, parent, name);
    store_run(store,
              "UPDATE changes SET new_mode = ?, new_content = ?, new_hash = ?, new_stamp = ? WHERE "
              "new_content = 1 AND path = ? AND new_stamp = ?",
              "eti", &new, path, old.stamp);
}

size_t walk_save_pending(struct walk *walk, int root, const struct strv *paths)
{
    AUTO_READ_AHEAD struct read_ahead *ahead = read_ahead_start(root, paths);
    size_t done = 0;
    for (; done < paths->count && (done == 0 || !walk_is_late(walk)); done++)
        save_pending(walk, root, paths->items[done], read_ahead_next(ahead));
    return done;
}
