#include "src/survey/resolve.h"

#include "src/os/file.h"
#include "src/os/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sysmacros.h>
#endif

#define LINKS_MAX 40

struct walk {
    struct watch *watch;
    struct found *found;
    struct buf done; /* resolved; empty for the root */
    char *rest;      /* allocated */
    const char *next;
    size_t given; /* how much of the end of `rest` is the caller's own text */
    unsigned links;
    bool described; /* `found` describes `done` */
};

void found_free(struct found *found)
{
    free(found->given);
    free(found->path);
    strv_free(&found->hops);
    strv_free(&found->targets);
    *found = (struct found){0};
}

static const char *here(const struct walk *walk)
{
    return walk->done.length ? buf_text(&walk->done) : "/";
}

static void go_up(struct walk *walk)
{
    const char *slash = strrchr(buf_text(&walk->done), '/');
    if (slash)
        buf_truncate(&walk->done, (size_t)(slash - walk->done.data));
}

/* The next component other than ".", allocated; NULL at the end. */
static char *take_name(struct walk *walk)
{
    for (;;) {
        walk->next += strspn(walk->next, "/");
        const char *start = walk->next;
        const size_t length = strcspn(start, "/");
        walk->next += length;
        if (length == 1 && *start == '.')
            continue;
        char *name = length ? strndup(start, length) : NULL;
        walk->done.failed |= length && !name;
        return name;
    }
}

/* Appends the components that do not exist yet. It stops at a "..", since where that leads depends
 * on what gets created. */
static void end_missing(struct walk *walk)
{
    for (char *name; (name = take_name(walk));) {
        const bool up = strcmp(name, "..") == 0;
        if (!up)
            buf_printf(&walk->done, "/%s", name);
        free(name);
        if (up)
            break;
    }
    walk->found->kind = FILE_MISSING;
    walk->found->device = walk->found->inode = walk->found->born = 0;
}

static int follow(struct walk *walk)
{
    char target[PATH_MAX];
    const ssize_t length = readlink(here(walk), target, sizeof(target) - 1);
    if (length <= 0)
        return length < 0 && errno != EINVAL ? errno : ENOENT;
    target[length] = '\0';
    strv_add(&walk->found->hops, here(walk));
    strv_add(&walk->found->targets, target);
    walk->given = min_size(walk->given, strlen(walk->next));

    struct buf joined = {0};
    buf_printf(&joined, "%s%s", target, walk->next);
    free(walk->rest);
    walk->next = walk->rest = buf_take(&joined);
    if (target[0] == '/')
        buf_truncate(&walk->done, 0);
    else
        go_up(walk);
    return walk->rest ? 0 : ENOMEM;
}

/* Fills in what is at the path so far, without following it. Returns 0 or an errno. */
static int describe(struct walk *walk)
{
    struct found *found = walk->found;
#ifdef __APPLE__
    struct stat info;
    if (lstat(here(walk), &info) != 0)
        return errno;
    const mode_t mode = info.st_mode;
    found->device = (uint64_t)info.st_dev;
    found->inode = info.st_ino;
    found->born =
        (uint64_t)info.st_birthtimespec.tv_sec << 32 ^ (uint64_t)info.st_birthtimespec.tv_nsec;
#else
    struct statx info;
    if (statx(AT_FDCWD, here(walk), AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_TYPE | STATX_INO | STATX_BTIME, &info) != 0)
        return errno;
    const mode_t mode = info.stx_mode;
    found->device = makedev(info.stx_dev_major, info.stx_dev_minor);
    found->inode = info.stx_ino;
    found->born = info.stx_mask & STATX_BTIME
                      ? (uint64_t)info.stx_btime.tv_sec << 32 ^ info.stx_btime.tv_nsec
                      : 0;
#endif
    found->kind = S_ISDIR(mode)   ? FILE_DIRECTORY
                  : S_ISREG(mode) ? FILE_REGULAR
                  : S_ISLNK(mode) ? FILE_SYMLINK
                                  : FILE_OTHER;
    walk->described = true;
    return 0;
}

/* Returns 0 or an errno. */
static int step(struct walk *walk, const char *name)
{
    walk->described = false;
    if (strcmp(name, "..") == 0) {
        go_up(walk);
        return 0;
    }
    watch_entry(walk->watch, here(walk), name);
    buf_printf(&walk->done, "/%s", name);
    const int error = describe(walk);
    if (error || walk->found->kind != FILE_SYMLINK)
        return error;
    walk->described = false;
    return walk->links++ < LINKS_MAX ? follow(walk) : ELOOP;
}

/* Seatbelt matches a name as the volume spells it. */
static void respell(struct walk *walk)
{
#ifdef __APPLE__
    AUTO_FREE char *spelt = walk->found->kind == FILE_SYMLINK ? NULL : realpath(here(walk), NULL);
    if (spelt && spelt[1]) {
        buf_truncate(&walk->done, 0);
        buf_puts(&walk->done, spelt);
    }
#else
    (void)walk;
#endif
}

static int resolve(struct walk *walk)
{
    int error = 0;
    for (char *name; !error && (name = take_name(walk)); free(name))
        error = step(walk, name);
    if (error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG) {
        walk->found->dangling = walk->links > 0 && strlen(walk->next) >= walk->given;
        end_missing(walk);
        return 0;
    }
    if (error == EACCES || error == EPERM) {
        walk->found->blocked = true;
        go_up(walk);
    } else if (error && error != ELOOP) {
        return error;
    }
    error = walk->described ? 0 : describe(walk);
    const bool missing = error == ENOENT || error == ELOOP;
    if (missing)
        end_missing(walk);
    respell(walk);
    return missing ? 0 : error;
}

/* Resolves `path` from `from`. The result's hops begin with those of `way`. */
static bool walk_path(struct watch *watch, const struct found *from, const struct found *way,
                      const char *path, struct found *out, struct error *err)
{
    struct found found = {.given = strdup(path), .inherited = from ? from->hops.count : 0};
    struct walk walk = {
        .watch = watch, .found = &found, .rest = strdup(path), .given = strlen(path)};
    walk.next = walk.rest;
    if (way) {
        strv_extend(&found.hops, &way->hops);
        strv_extend(&found.targets, &way->targets);
    }
    if (from && path[0] != '/' && from->path[1])
        buf_puts(&walk.done, from->path);
    int error = walk.rest ? resolve(&walk) : ENOMEM;
    found.path = strdup(here(&walk));
    if (!found.given || !found.path || walk.done.failed || found.hops.failed ||
        found.targets.failed)
        error = ENOMEM;
    if (error) {
        error_format(err, ERROR_EXECUTION, "cannot examine %s: %s; nothing ran", here(&walk),
                     strerror(error));
        watch_distrust(watch);
    }
    free(walk.rest);
    buf_free(&walk.done);
    found_free(out);
    *out = found;
    return !error;
}

bool resolve_path(struct watch *watch, const struct found *from, const char *path,
                  struct found *found, struct error *err)
{
    return walk_path(watch, from, from, path, found, err);
}

bool resolve_identity(const char *path, char identity[RESOLVE_IDENTITY_SIZE])
{
    struct found found = {0};
    struct walk walk = {.found = &found};
    buf_puts(&walk.done, path);
    const int error = walk.done.failed ? ENOMEM : describe(&walk);
    const bool ok = error == 0;
    buf_free(&walk.done);
    errno = error;
    reading_note(path);
    identity[0] = '\0';
    if (ok)
        snprintf(identity, RESOLVE_IDENTITY_SIZE, "%llx%c%llx", (unsigned long long)found.inode,
                 found.born ? '-' : RESOLVE_NO_BIRTH,
                 (unsigned long long)(found.born ? found.born : found.device));
    return ok;
}

bool resolve_contents(struct watch *watch, const struct found *file, size_t limit, struct buf *text)
{
    watch_file(watch, file->path, true);
    return file_read_direct(file->path, limit, text);
}

bool resolve_pointer(struct watch *watch, const struct found *from, const char *name,
                     pointer_parser *parse, struct found *found, struct error *err)
{
    AUTO_FOUND struct found file = {0};
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf path = {0};
    if (!resolve_path(watch, from, name, &file, err))
        return false;
    const size_t limit = strcmp(name, "config") == 0 ? RESOLVE_CONFIG_MAX : 2 * PATH_MAX;
    if (file.kind == FILE_REGULAR && resolve_contents(watch, &file, limit, &text))
        parse(buf_text(&text), &path);
    strv_add(&file.hops, file.path);
    strv_add(&file.targets, "");
    if (text.failed || path.failed || file.hops.failed || file.targets.failed)
        return error_no_memory(err);
    if (path.length == 0)
        return true;
    if (!walk_path(watch, from, &file, path.data, found, err))
        return false;
    found->dangling = found->kind == FILE_MISSING;
    return true;
}
