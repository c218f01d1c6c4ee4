#include "src/os/reading.h"

#include "src/base/path.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local bool has_failed;
static _Thread_local struct error failure;

static bool describes_the_file(int error)
{
    static const int errors[] = {ENOENT, ENOTDIR, ENAMETOOLONG, ELOOP, EACCES, EPERM,
                                 EISDIR, EINVAL,  ENXIO,        EFBIG, EROFS};
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i] == error)
            return true;
    return false;
}

void reading_begin(void)
{
    has_failed = false;
}

void reading_note(const char *path)
{
    const int error = errno;
    if (has_failed || error == 0 || describes_the_file(error))
        return;
    has_failed = true;
    error_format(&failure, ERROR_EXECUTION, "cannot read %s: %s", path, strerror(error));
    errno = error;
}

bool reading_check(const char *consequence, struct error *err)
{
    return !has_failed || error_set(err, ERROR_EXECUTION, "%s; %s", failure.text, consequence);
}

DIR *reading_open(const char *path)
{
    DIR *listing = opendir(path);
    if (!listing)
        reading_note(path);
    return listing;
}

DIR *reading_adopt(int fd, const char *path)
{
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        reading_note(path);
        fd_close(&fd);
    }
    return listing;
}

const struct dirent *reading_next(DIR *listing, const char *path)
{
    errno = 0;
    const struct dirent *entry = readdir(listing);
    if (!entry)
        reading_note(path);
    return entry;
}

bool reading_stat(const char *path, struct stat *info)
{
    return reading_stat_at(AT_FDCWD, path, info);
}

bool reading_stat_at(int directory, const char *path, struct stat *info)
{
    const bool ok = fstatat(directory, path, info, AT_SYMLINK_NOFOLLOW) == 0;
    if (!ok)
        reading_note(path);
    return ok;
}

char *reading_join(const char *directory, const char *name)
{
    char *path = path_join(directory, name);
    if (!path) {
        errno = ENOMEM;
        reading_note(directory);
    }
    return path;
}

char *reading_locate(int fd, const char *former_path)
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    char *path = realpath(link, NULL);
    if (!path)
        reading_note(former_path);
    return path;
}
