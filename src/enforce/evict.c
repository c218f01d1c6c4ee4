#include "src/enforce/evict.h"

#include "src/base/buf.h"
#include "src/os/fd.h"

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

/* A command may have closed a directory in order to keep what it planted there. */
static bool open_up(int directory, const char *name)
{
    struct stat info;
    return fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           fchmodat(directory, name, (info.st_mode & 07777) | S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0;
}

/* `name` is the end of `path`, in `directory`. Returns 0 or an errno. */
static int move_aside(int directory, const char *path, const char *name, struct findings *findings)
{
    struct timespec now;
    char aside[NAME_MAX + 1];
    clock_gettime(CLOCK_REALTIME, &now);
    /* The new name comes first, so that it matches no protected pattern. */
    snprintf(aside, sizeof(aside), "sbx-evicted-%llx%08lx-%.200s", (long long)now.tv_sec,
             (unsigned long)now.tv_nsec, name);
    if (renameat(directory, name, directory, aside) != 0)
        return errno;
    AUTO_BUF struct buf moved_to = {0};
    buf_printf(&moved_to, "%.*s%s", (int)(name - path), path, aside);
    findings_change(findings, path, "evicted", buf_text(&moved_to));
    return 0;
}

/* Goes on from `name`, a component of `path` that lies in `directory`. Returns 0 or an errno. */
static int descend(int directory, char *path, char *name, struct findings *findings)
{
    struct stat info;
    char *slash = strchr(name, '/');
    if (slash)
        *slash = '\0';
    int error = fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
    if (!error && (!slash || S_ISLNK(info.st_mode)))
        error = move_aside(directory, path, name, findings);
    for (int tries = 0; !error && slash && S_ISDIR(info.st_mode) && tries < 2; tries++) {
        AUTO_CLOSE int child = openat(directory, name, FOR_WALKING);
        *slash = '/';
        error = child < 0 ? errno : descend(child, path, slash + 1, findings);
        *slash = '\0';
        if (error != EACCES || tries > 0 || !open_up(directory, name))
            break;
        error = 0;
    }
    if (slash)
        *slash = '/';
    return error;
}

void evict_path(const char *path, struct findings *findings)
{
    AUTO_FREE char *copy = strdup(path);
    AUTO_CLOSE int root = open("/", FOR_WALKING);
    const int error = copy && root >= 0 ? descend(root, copy, copy + 1, findings) : errno;
    if (!error || error == ENOENT || error == ENAMETOOLONG)
        return;
    AUTO_BUF struct buf message = {0};
    buf_printf(&message, "%s may have been created, and cannot be moved aside (%s); check it", path,
               strerror(error));
    findings_warn(findings, "unprotected", buf_text(&message));
}
