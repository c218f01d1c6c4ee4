/* Reads and writes whole files, and creates and removes directory trees. */
#include "src/os/file.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/reading.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

#define REMOVE_DEPTH_MAX 256

#define FOR_READING (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
#ifdef O_PATH
#define FOR_WALKING (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#else
#define FOR_WALKING (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#endif

int file_open_parent(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    int directory = parent ? open("/", FOR_WALKING) : -1;
    for (char *rest = parent, *name; directory >= 0 && (name = strsep(&rest, "/"));) {
        AUTO_CLOSE int above = directory;
        directory = openat(above, name[0] ? name : ".", FOR_WALKING);
    }
    return directory;
}

static bool read_regular(int fd, size_t limit, struct buf *out)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return false;
    if (!S_ISREG(info.st_mode)) {
        errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
        return false;
    }
    for (size_t total = 0; total <= limit;) {
        const size_t size = 4 * KIB + (total == 0 ? min_size((size_t)info.st_size, limit) : 0);
        char *room = buf_reserve(out, size);
        const ssize_t got = room ? read(fd, room, size) : -1;
        if (got <= 0)
            return got == 0;
        buf_commit(out, (size_t)got);
        total += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

static bool read_noting(int fd, const char *path, size_t limit, struct buf *out)
{
    const bool ok = read_regular(fd, limit, out);
    if (!ok)
        reading_note(path);
    return ok;
}

bool file_read(const char *path, size_t limit, struct buf *out)
{
    AUTO_CLOSE int fd = open(path, FOR_READING);
    return read_noting(fd, path, limit, out);
}

bool file_read_direct(const char *path, size_t limit, struct buf *out)
{
#ifdef O_NOFOLLOW_ANY
    AUTO_CLOSE int fd = open(path, FOR_READING | O_NOFOLLOW_ANY);
#else
    AUTO_CLOSE int parent = file_open_parent(path);
    AUTO_CLOSE int fd = parent < 0 ? -1 : openat(parent, path_name(path), FOR_READING | O_NOFOLLOW);
#endif
    return read_noting(fd, path, limit, out);
}

bool file_write(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

bool file_make_directories(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT || path[0] != '/')
        return false;
    AUTO_FREE char *parent = path_parent(path);
    return parent && file_make_directories(parent) && (mkdir(path, 0700) == 0 || errno == EEXIST);
}

bool file_is_empty_directory(const char *path)
{
    return file_holds_only(path, NULL);
}

static bool is_link(const char *path)
{
    struct stat info;
    return reading_stat(path, &info) && S_ISLNK(info.st_mode);
}

bool file_holds_only(const char *path, const char *prefix)
{
    DIR *listing = is_link(path) ? NULL : reading_open(path);
    if (!listing)
        return false;
    const struct dirent *entry = NULL;
    while ((entry = reading_next(listing, path)) &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            (prefix && strncmp(entry->d_name, prefix, strlen(prefix)) == 0)))
        continue;
    const bool empty = !entry && errno == 0;
    closedir(listing);
    return empty;
}

void file_open_to_owner(int parent, const char *name, mode_t mode)
{
    if (fchmodat(parent, name, (mode & 07777) | S_IRWXU, AT_SYMLINK_NOFOLLOW) != 0)
        return;
}

static bool remove_at(int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (depth > REMOVE_DEPTH_MAX) {
        errno = ELOOP;
        return false;
    }
    file_open_to_owner(parent, name, 0);
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return false;
    const int directory = fd_take(&fd);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_at(directory, entry->d_name, depth + 1);
    closedir(listing);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool file_remove_tree(const char *path)
{
    return remove_at(AT_FDCWD, path, 0);
}

bool file_is_placeholder(const char *path, const char *text)
{
    AUTO_BUF struct buf held = {0};
    if (!text)
        return file_is_empty_directory(path);
    return !is_link(path) && file_read(path, strlen(text) + 1, &held) &&
           held.length == strlen(text) && strcmp(buf_text(&held), text) == 0;
}

static uint64_t nanoseconds(const struct timespec *time)
{
    return (uint64_t)time->tv_sec * 1000000000 + (uint64_t)time->tv_nsec;
}

uint64_t file_stamp(const struct stat *info)
{
    return nanoseconds(&info->st_ctim) + (uint64_t)info->st_ino * UINT64_C(0x9e3779b97f4a7c15) +
           (uint64_t)info->st_size * UINT64_C(0xc2b2ae3d27d4eb4f);
}

bool file_changed_just_now(const struct stat *info)
{
    const uint64_t tick_ms = info->st_ctim.tv_nsec ? 20 : 2000;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(&info->st_ctim) + tick_ms * 1000000 > nanoseconds(&now);
}
