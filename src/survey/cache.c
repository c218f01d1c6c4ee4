#include "src/survey/cache.h"

#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/reading.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/magic.h>
#include <sys/vfs.h>
#endif

#define MARKER "workspace"
#define REMOVAL_TRIES 8

static void mark(const char *directory, const char *workspace)
{
    AUTO_FREE char *path = path_join(directory, MARKER);
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600) : -1;
    if (fd >= 0)
        fd_write_all(fd, workspace, strlen(workspace));
}

char *cache_directory(const char *root, const char *workspace, bool writes, bool create)
{
    char hash[SHA256_HEX_SIZE];
    sha256_hex(workspace, strlen(workspace), hash);
    AUTO_BUF struct buf directory = {0};
    buf_printf(&directory, "%s/workspaces/%.32s", root, hash);
    char *path = directory.failed ? NULL : path_join(directory.data, writes ? "write" : "read");
    if (path && create && file_make_directories(path))
        mark(directory.data, workspace);
    return path;
}

bool cache_takes_overlays(const char *root)
{
#ifdef __linux__
    struct statfs system;
    const uint32_t type = root && statfs(root, &system) == 0 ? (uint32_t)system.f_type : 0;
    return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == F2FS_SUPER_MAGIC;
#else
    (void)root;
    return false;
#endif
}

char *cache_overlay_directory(const char *cache)
{
    struct buf directory = {0};
    buf_printf(&directory, "%s-overlays-v1", cache);
    return buf_take(&directory);
}

void cache_add_link(const char *cache, const char *name, const char *target)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    AUTO_FREE char *way = strdup(name);
    AUTO_CLOSE int directory = way ? open(cache, flags) : -1;
    char *rest = way;
    while (directory >= 0) {
        const char *part = strsep(&rest, "/");
        if (!rest && symlinkat(target, directory, part) == 0)
            return;
        AUTO_CLOSE int parent = fd_take(&directory);
        if (rest && (mkdirat(parent, part, 0700) == 0 || errno == EEXIST))
            directory = openat(parent, part, flags);
    }
}

static bool prune_one(const char *directory, const char *only, struct cache_pruning *pruning)
{
    AUTO_FREE char *marker = path_join(directory, MARKER);
    AUTO_BUF struct buf text = {0};
    struct stat info;
    if (!marker || (stat(marker, &info) != 0 && lstat(directory, &info) != 0))
        return marker != NULL;
    file_read(marker, PATH_MAX, &text);
    const char *workspace = text.length ? text.data : directory;
    if (pruning->may_go && !(text.length && pruning->may_go(workspace, pruning->context)))
        return true;
    const double age_ms = difftime(time(NULL), info.st_mtime) * 1000;
    if ((only && strcmp(only, workspace) != 0) || strv_contains(&pruning->recent, workspace) ||
        (pruning->older_than_ms && age_ms < (double)pruning->older_than_ms))
        return true;
    if (strv_contains(&pruning->busy, workspace)) {
        strv_add(&pruning->in_use, workspace);
        return true;
    }
    /* A sandbox that is being built ahead may still be making its overlays' directories. */
    for (int tries = 1; !file_remove_tree(directory); tries++)
        if (tries == REMOVAL_TRIES)
            return false;
    strv_add(&pruning->removed, workspace);
    return true;
}

bool cache_prune(const char *root, struct cache_pruning *pruning)
{
    AUTO_FREE char *resolved = pruning->workspace ? realpath(pruning->workspace, NULL) : NULL;
    AUTO_FREE char *all = path_join(root, "workspaces");
    DIR *listing = all ? reading_open(all) : NULL;
    if (!listing)
        return errno == ENOENT;
    int error = 0;
    for (const struct dirent *entry; (entry = reading_next(listing, all));) {
        AUTO_FREE char *directory = entry->d_name[0] == '.' ? NULL : path_join(all, entry->d_name);
        if (directory && !prune_one(directory, resolved ? resolved : pruning->workspace, pruning))
            error = errno;
    }
    closedir(listing);
    errno = error;
    return !error;
}
