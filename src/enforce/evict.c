#include "src/enforce/evict.h"

#include "src/base/buf.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef O_PATH
#define FOR_WALKING (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#else
#define FOR_WALKING (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#endif

#define PREFIX "sbx-evicted-"

struct eviction {
    bool setting;
    const char *store; /* where a setting goes, or NULL */
    struct findings *findings;
};

/* A command may have closed a directory in order to keep what it planted there. */
static bool open_up(int directory, const char *name)
{
    struct stat info;
    return fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           fchmodat(directory, name, (info.st_mode & 07777) | S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Moving a file sets its ctime, which so tells how long it has been in the store. */
static void remove_old(const char *store)
{
    DIR *listing = opendir(store);
    struct stat info;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = entry->d_name[0] == '.' ? NULL : path_join(store, entry->d_name);
        if (path && lstat(path, &info) == 0 &&
            difftime(time(NULL), info.st_ctime) > EVICT_KEPT_DAYS * 24 * 3600)
            file_remove_tree(path);
    }
    if (listing)
        closedir(listing);
}

static bool move_to_store(int directory, const char *name, const char *store)
{
    AUTO_CLOSE int target = store && file_make_directories(store) ? open(store, FOR_WALKING) : -1;
    if (target < 0 || renameat(directory, name, target, name) != 0)
        return false;
    remove_old(store);
    return true;
}

/* Moves `name` into a new directory `holder`, which tells git to ignore all that is in it. */
static bool move_to_ignored(int directory, const char *name, const char *holder)
{
    AUTO_CLOSE int target =
        mkdirat(directory, holder, 0700) == 0 ? openat(directory, holder, FOR_WALKING) : -1;
    AUTO_CLOSE int ignore =
        target < 0 ? -1
                   : openat(target, ".gitignore", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return ignore >= 0 && fd_write_all(ignore, "*\n", 2) &&
           renameat(directory, name, target, name) == 0;
}

/* `name` is the end of `path`, in `directory`. Returns 0 or an errno. The first rename takes it out
 * of force, whatever becomes of the second. */
static int move_aside(int directory, const char *path, const char *name,
                      const struct eviction *eviction)
{
    struct timespec now;
    struct stat info;
    char holder[48];
    char aside[NAME_MAX + 1];
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(holder, sizeof(holder), PREFIX "%llx%08lx", (long long)now.tv_sec,
             (unsigned long)now.tv_nsec);
    /* The new name comes first, so that it matches no protected pattern. */
    snprintf(aside, sizeof(aside), "%s-%.200s", holder, name);
    if (renameat(directory, name, directory, aside) != 0)
        return errno;
    /* Only a writable directory can be given another parent. */
    if (eviction->setting && fstatat(directory, aside, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISDIR(info.st_mode))
        open_up(directory, aside);
    AUTO_BUF struct buf moved_to = {0};
    if (eviction->setting && move_to_store(directory, aside, eviction->store))
        buf_printf(&moved_to, "%s/%s", eviction->store, aside);
    else if (eviction->setting && move_to_ignored(directory, aside, holder))
        buf_printf(&moved_to, "%.*s%s/%s", (int)(name - path), path, holder, aside);
    else
        buf_printf(&moved_to, "%.*s%s", (int)(name - path), path, aside);
    findings_change(eviction->findings, path, "evicted", buf_text(&moved_to));
    return 0;
}

/* Goes on from `name`, a component of `path` that lies in `directory`. Returns 0 or an errno. */
static int descend(int directory, char *path, char *name, const struct eviction *eviction)
{
    struct stat info;
    char *slash = strchr(name, '/');
    if (slash)
        *slash = '\0';
    int error = fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
    if (!error &&
        (!slash || S_ISLNK(info.st_mode) || (eviction->setting && !S_ISDIR(info.st_mode))))
        error = move_aside(directory, path, name, eviction);
    for (int tries = 0; !error && slash && S_ISDIR(info.st_mode) && tries < 2; tries++) {
        AUTO_CLOSE int child = openat(directory, name, FOR_WALKING);
        *slash = '/';
        error = child < 0 ? errno : descend(child, path, slash + 1, eviction);
        *slash = '\0';
        if (error != EACCES || tries > 0 || !open_up(directory, name))
            break;
        error = 0;
    }
    if (slash)
        *slash = '/';
    return error;
}

static void evict(const char *path, const struct eviction *eviction)
{
    AUTO_FREE char *copy = strdup(path);
    AUTO_CLOSE int root = open("/", FOR_WALKING);
    const int error = copy && root >= 0 ? descend(root, copy, copy + 1, eviction) : errno;
    if (!error || error == ENOENT || error == ENAMETOOLONG)
        return;
    AUTO_BUF struct buf message = {0};
    buf_printf(&message, "%s may have been created, and cannot be moved aside (%s); check it", path,
               strerror(error));
    findings_warn(eviction->findings, "unprotected", buf_text(&message));
}

void evict_path(const char *path, struct findings *findings)
{
    evict(path, &(struct eviction){.findings = findings});
}

void evict_setting(const char *path, const char *state_dir, struct findings *findings)
{
    AUTO_FREE char *store = state_dir ? path_join(state_dir, "evicted") : NULL;
    evict(path, &(struct eviction){.setting = true, .store = store, .findings = findings});
}
