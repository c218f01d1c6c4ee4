#include "src/survey/lookup.h"

#include "src/base/buf.h"
#include "src/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINKS_MAX 40

struct walk {
    struct watch *watch;
    struct lookup *found;
    struct buf done; /* resolved; empty for the root */
    char *rest;      /* allocated */
    const char *next;
    size_t given; /* how much of the end of `rest` is the caller's own text */
};

void lookup_free(struct lookup *found)
{
    free(found->path);
    strv_free(&found->links);
    strv_free(&found->targets);
    *found = (struct lookup){0};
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

/* What follows a ".." in a missing path depends on what gets created, so it ends there. */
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
}

static int follow(struct walk *walk)
{
    char target[PATH_MAX];
    const ssize_t length = readlink(here(walk), target, sizeof(target) - 1);
    if (length <= 0)
        return length < 0 && errno != EINVAL ? errno : ENOENT;
    target[length] = '\0';
    strv_add(&walk->found->links, here(walk));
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

/* Returns 0 or an errno. */
static int step(struct walk *walk, const char *name)
{
    struct stat info;
    if (strcmp(name, "..") == 0) {
        go_up(walk);
        return 0;
    }
    watch_entry(walk->watch, here(walk), name);
    buf_printf(&walk->done, "/%s", name);
    if (lstat(here(walk), &info) != 0)
        return errno;
    if (!S_ISLNK(info.st_mode))
        return 0;
    return walk->found->links.count < LINKS_MAX ? follow(walk) : ELOOP;
}

static int describe(struct walk *walk)
{
    struct stat info;
    struct lookup *found = walk->found;
    if (lstat(here(walk), &info) != 0)
        return errno == ENOENT ? 0 : errno;
    found->kind = S_ISDIR(info.st_mode)   ? FILE_DIRECTORY
                  : S_ISREG(info.st_mode) ? FILE_REGULAR
                  : S_ISLNK(info.st_mode) ? FILE_SYMLINK
                                          : FILE_OTHER;
    found->device = (uint64_t)info.st_dev;
    found->inode = info.st_ino;
#ifdef __APPLE__
    found->born =
        (uint64_t)info.st_birthtimespec.tv_sec << 32 ^ (uint64_t)info.st_birthtimespec.tv_nsec;
    /* Seatbelt matches a name as the volume spells it. */
    AUTO_FREE char *spelt = found->kind == FILE_SYMLINK ? NULL : realpath(here(walk), NULL);
    if (spelt && spelt[1]) {
        buf_truncate(&walk->done, 0);
        buf_puts(&walk->done, spelt);
    }
#else
    struct statx more;
    if (statx(AT_FDCWD, here(walk), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &more) == 0 &&
        (more.stx_mask & STATX_BTIME))
        found->born = (uint64_t)more.stx_btime.tv_sec << 32 ^ more.stx_btime.tv_nsec;
#endif
    return 0;
}

static int resolve(struct walk *walk)
{
    int error = 0;
    for (char *name; !error && (name = take_name(walk)); free(name))
        error = step(walk, name);
    if (error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG) {
        walk->found->dangling = walk->found->links.count > 0 && strlen(walk->next) >= walk->given;
        end_missing(walk);
        return 0;
    }
    if (error == EACCES || error == EPERM) {
        walk->found->blocked = true;
        go_up(walk);
    } else if (error && error != ELOOP) {
        return error;
    }
    return describe(walk);
}

bool lookup_path(struct watch *watch, const char *base, const char *path, struct lookup *found,
                 struct error *err)
{
    *found = (struct lookup){0};
    struct walk walk = {
        .watch = watch, .found = found, .rest = strdup(path), .given = strlen(path)};
    walk.next = walk.rest;
    if (path[0] != '/' && base[1])
        buf_puts(&walk.done, base);
    int error = walk.rest ? resolve(&walk) : ENOMEM;
    found->path = strdup(here(&walk));
    if (!found->path || walk.done.failed || found->links.failed || found->targets.failed)
        error = ENOMEM;
    if (error)
        error_format(err, ERROR_EXECUTION, "cannot examine %s: %s; nothing ran", here(&walk),
                     strerror(error));
    free(walk.rest);
    buf_free(&walk.done);
    return !error;
}
