#include "src/undo/walk.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/policy/ignore.h"
#include "src/policy/secrets.h"
#include "src/undo/contents.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

#define DEPTH_MAX 64
/* Past these, a directory counts as not ignored. */
#define IGNORE_FILE_MAX (64 * KIB)
#define IGNORE_TOTAL_MAX (2 * MIB)
#define IGNORE_DEPTH_MAX 12
#define DISK_RESERVE (256 * MIB) /* which the store leaves to the user */

static uint64_t now_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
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
    return (struct walk){.index = index,
                         .moment = INDEX_AFTER,
                         .deadline_ms = now_ms(CLOCK_MONOTONIC) + save_ms,
                         .room = in_store < on_disk ? in_store : on_disk};
}

bool walk_is_late(const struct walk *walk)
{
    return now_ms(CLOCK_MONOTONIC) > walk->deadline_ms;
}

static int compare_text(const void *key, const void *item)
{
    return strcmp(key, *(char *const *)item);
}

bool walk_is_closed(const struct strv *closed, const char *path)
{
    char way[PATH_MAX];
    snprintf(way, sizeof(way), "%s", path);
    for (char *end = way + strlen(way); closed && closed->count > 0 && end;
         end = strrchr(way, '/')) {
        *end = '\0';
        if (bsearch(way, closed->items, closed->count, sizeof(char *), compare_text))
            return true;
    }
    return false;
}

/* Sets `directory` to the part of `path` before its name, and returns the name. */
static const char *split(const char *path, char directory[PATH_MAX])
{
    const char *name = path_name(path);
    snprintf(directory, PATH_MAX, "%.*s", name > path ? (int)(name - path - 1) : 0, path);
    return name;
}

struct entry index_entry(struct index *index, const char *path)
{
    char directory[PATH_MAX];
    const char *name = split(path, directory);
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
    const char *name = split(path, directory);
    if (info)
        store_run(store, "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "tteii", directory,
                  name, new, (int64_t)info->st_mtime,
                  (int64_t)(S_ISREG(new->mode) ? info->st_nlink : 1));
    else
        store_run(store, "DELETE FROM files WHERE directory = ? AND name = ?", "tt", directory,
                  name);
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

static void forget_ignore_file(struct index *index, const char *path)
{
    index->ignore_size -= json_string_length(json_object_get(index->ignore, path));
    json_object_del(index->ignore, path);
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
    forget_ignore_file(walk->index, path);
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

static bool is_excluded(const struct index *index, const char *path, bool is_directory)
{
    bool excluded = is_directory && strcmp(path_name(path), "node_modules") == 0;
    for (size_t i = 0; i < index->settings.exclude.count; i++)
        ignore_apply(index->settings.exclude.items[i], path, is_directory, &excluded);
    return excluded;
}

/* By each .gitignore from the top down, none of which applies inside a repository. */
static bool is_ignored_directory(const struct index *index, const char *path)
{
    char way[PATH_MAX];
    bool ignored = false;
    if (depth_of(path) > IGNORE_DEPTH_MAX)
        return false;
    for (const char *rest = path; rest; rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL) {
        if (path_within(rest, ".git"))
            return false;
        snprintf(way, sizeof(way), "%.*s", rest > path ? (int)(rest - path - 1) : 0, path);
        const char *text = json_string_value(json_object_get(index->ignore, way));
        if (text)
            ignore_apply(text, rest, true, &ignored);
    }
    return ignored;
}

/* A directory that is covered stays so until the index is next opened. Otherwise one command could
 * have it ignored, and the next destroy it. */
static bool leaves_out(const struct walk *walk, const char *path, const struct entry *old)
{
    const struct index *index = walk->index;
    if (S_ISDIR(old->mode) && walk->moment == INDEX_AFTER)
        return old->content == CONTENT_IGNORED;
    const bool covered =
        S_ISDIR(old->mode) && old->content != CONTENT_IGNORED && index->state != INDEX_UNREAD;
    return is_excluded(index, path, true) || (!covered && is_ignored_directory(index, path));
}

static void read_ignore_file(struct index *index, int directory, const char *path)
{
    AUTO_CLOSE int fd =
        openat(directory, ".gitignore", O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO_FREE char *text = fd < 0 ? NULL : malloc(IGNORE_FILE_MAX);
    const ssize_t length = text ? pread(fd, text, IGNORE_FILE_MAX, 0) : 0;
    forget_ignore_file(index, path);
    if (length > 0 && index->ignore_size < IGNORE_TOTAL_MAX &&
        json_object_set_new_nocheck(index->ignore, path,
                                    json_stringn_nocheck(text, (size_t)length)) == 0)
        index->ignore_size += (size_t)length;
}

static int64_t stamp_of(const struct stat *info)
{
    const uint64_t ctime =
        (uint64_t)info->st_ctim.tv_sec * 1000000000 + (uint64_t)info->st_ctim.tv_nsec;
    return (int64_t)(ctime + (uint64_t)info->st_ino * UINT64_C(0x9e3779b97f4a7c15) +
                     (uint64_t)info->st_size * UINT64_C(0xc2b2ae3d27d4eb4f));
}

/* A file that changed within one tick of its clock could change again under the same ctime. */
static void save(struct walk *walk, int directory, const char *name, const struct stat *info,
                 struct entry *entry)
{
    const uint64_t tick_ms = info->st_ctim.tv_nsec ? 20 : 2000;
    const uint64_t changed_ms =
        (uint64_t)info->st_ctim.tv_sec * 1000 + (uint64_t)info->st_ctim.tv_nsec / 1000000;
    const bool recent = changed_ms + tick_ms > now_ms(CLOCK_REALTIME);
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
    if (is_excluded(index, path, false))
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

static void compare_directory(struct walk *walk, int parent, const char *path,
                              const struct entry *old, const struct stat *info, bool deep)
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
    if (walk->shallow && is_new)
        json_object_set_new_nocheck(walk->index->dirty, path, json_true());
    if (walk->shallow || !(deep || is_new) || fd < 0)
        return;
    if (entry_is_saved(&new))
        walk_directory(walk, fd, path, is_new);
    else
        notify_watch(walk->index->notify, fd, path);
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

void walk_path(struct walk *walk, int directory, const char *path, bool suspect, bool deep)
{
    struct stat info;
    if (walk->index->store.failure || walk_is_closed(walk->closed, path))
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
        compare_directory(walk, directory, path, &old, &info, deep);
    else
        compare_file(walk, directory, path, &old, &info, suspect);
}

void walk_directory(struct walk *walk, int directory, const char *path, bool is_new)
{
    AUTO_STRV struct strv stored = {0};
    AUTO_FREE char *child = malloc(PATH_MAX);
    notify_watch(walk->index->notify, directory, path);
    if (is_new || walk->moment == INDEX_BEFORE)
        read_ignore_file(walk->index, directory, path);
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
            walk_path(walk, directory, child, false, true);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            (stored.count == 0 ||
             !bsearch(entry->d_name, stored.items, stored.count, sizeof(char *), compare_text)) &&
            join(child, path, entry->d_name))
            walk_path(walk, directory, child, false, true);
    closedir(listing);
}

void walk_save_pending(struct walk *walk, int directory, const char *path)
{
    struct store *store = &walk->index->store;
    char parent[PATH_MAX];
    const char *name = split(path, parent);
    const struct entry old = index_entry(walk->index, path);
    struct entry new = old;
    struct stat info;
    if (walk_is_closed(&walk->index->masked, path))
        new.content = CONTENT_SECRET;
    else if (fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
             stamp_of(&info) == old.stamp)
        save(walk, directory, name, &info, &new);
    if (fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || stamp_of(&info) != old.stamp ||
        new.content == CONTENT_PENDING)
        new = (struct entry){old.mode, CONTENT_LATE, .stamp = old.stamp};
    store_run(store,
              "UPDATE files SET mode = ?, content = ?, hash = ?, stamp = ? WHERE directory = ? AND "
              "name = ?",
              "ett", &new, parent, name);
    store_run(store,
              "UPDATE changes SET new_mode = ?, new_content = ?, new_hash = ?, new_stamp = ? WHERE "
              "new_content = 1 AND path = ? AND new_stamp = ?",
              "eti", &new, path, old.stamp);
}
