#include "src/enforce/substitute-linux.h"

#include "src/base/sha256.h"
#include "src/os/fd.h"
#include "src/os/mount-linux.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

static int reach_store(int stage, const char *name)
{
    AUTO_CLOSE int place = mount_reach(stage, name);
    if (place < 0 || mount_is_root(place))
        return fd_take(&place);
    if (!mount_attach(mount_create("tmpfs", (const char *const[]){"mode", "700", NULL}), place))
        return -1;
    return mount_reach(stage, name);
}

static bool holds(int file, const struct stat *info, const char *text, size_t length)
{
    if ((size_t)info->st_size != length)
        return false;
    char piece[4 * KIB];
    for (size_t at = 0; at < length;) {
        const ssize_t got = pread(file, piece, min_size(sizeof(piece), length - at), (off_t)at);
        if (got <= 0 || memcmp(piece, text + at, (size_t)got) != 0)
            return false;
        at += (size_t)got;
    }
    return true;
}

/* New text is written in place. Unmounting the old would show the host's file for a moment, and
 * mounting over it would add a mount for every change. */
bool substitute_file(int stage, const char *name, const struct mount_step *step, int target,
                     bool *mounted)
{
    char file_name[SHA256_HEX_SIZE];
    sha256_hex(step->path, strlen(step->path), file_name);
    AUTO_CLOSE int store = reach_store(stage, name);
    AUTO_CLOSE int file =
        store < 0 ? -1 : openat(store, file_name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat own;
    struct stat shown;
    if (file < 0 || fstat(file, &own) != 0 || fstat(target, &shown) != 0)
        return false;
    const size_t length = strlen(step->text);
    if (!holds(file, &own, step->text, length) &&
        (!fd_write_all(file, step->text, length) || ftruncate(file, (off_t)length) != 0))
        return false;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, step->look.modified};
    if (((own.st_mode & 0777) != step->look.mode && fchmod(file, step->look.mode) != 0) ||
        (step->look.modified.tv_sec != 0 && futimens(file, times) != 0))
        return false;
    *mounted = own.st_dev != shown.st_dev || own.st_ino != shown.st_ino;
    if (!*mounted)
        return true;
    AUTO_CLOSE int copy = mount_copy(store, file_name);
    return mount_make_read_only(copy, false) && mount_attach_open(copy, target);
}

int substitute_watch(int inotify, const char *store, const struct mount_step *step, uint32_t events)
{
    char file_name[SHA256_HEX_SIZE];
    char path[2 * SHA256_HEX_SIZE];
    sha256_hex(step->path, strlen(step->path), file_name);
    snprintf(path, sizeof(path), "%s/%s", store, file_name);
    return inotify_add_watch(inotify, path, events);
}
