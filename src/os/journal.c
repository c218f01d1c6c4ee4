/* Appends lines to a file, and rotates it when it is full. */
#include "src/os/journal.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Opens the current file, and ends its last line if a crash left that unfinished. */
static int open_current(const char *path, uint64_t *size)
{
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    AUTO_CLOSE int fd = open(path, flags, 0600);
    if (fd < 0 && errno == ENOENT) {
        AUTO_FREE char *directory = path_parent(path);
        fd = directory && file_make_directories(directory) ? open(path, flags, 0600) : -1;
    }
    struct stat info;
    char last = '\n';
    if (fd < 0 || fstat(fd, &info) != 0)
        return -1;
    *size = (uint64_t)info.st_size;
    if (info.st_size > 0 && pread(fd, &last, 1, info.st_size - 1) == 1 && last != '\n' &&
        !fd_write_all(fd, "\n", 1))
        return -1;
    return fd_take(&fd);
}

static bool shift(const struct journal *journal)
{
    for (uint64_t number = journal->kept; number > 0; number--) {
        AUTO_BUF struct buf from = {0};
        AUTO_BUF struct buf to = {0};
        buf_puts(&from, journal->path);
        if (number > 1)
            buf_printf(&from, ".%llu", (unsigned long long)number - 1);
        buf_printf(&to, "%s.%llu", journal->path, (unsigned long long)number);
        if (from.failed || to.failed || (rename(from.data, to.data) != 0 && errno != ENOENT))
            return false;
    }
    return true;
}

/* Does nothing if another daemon has rotated this file, or is doing so. */
static bool rotate(const struct journal *journal, int fd)
{
    struct stat opened;
    struct stat named;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0)
        return true;
    const bool done = fstat(fd, &opened) != 0 || stat(journal->path, &named) != 0 ||
                      opened.st_ino != named.st_ino || shift(journal);
    flock(fd, LOCK_UN);
    return done;
}

int journal_append(const struct journal *journal, const char *lines, size_t length, size_t *written)
{
    uint64_t size = 0;
    AUTO_CLOSE int fd = open_current(journal->path, &size);
    for (size_t at = 0; fd >= 0 && at < length; ++*written) {
        const char *end = memchr(lines + at, '\n', length - at);
        const size_t line = end ? (size_t)(end - lines) + 1 - at : length - at;
        if (size > 0 && size + line > journal->size_max) {
            if (!rotate(journal, fd))
                return errno;
            fd_close(&fd);
            fd = open_current(journal->path, &size);
        }
        if (fd < 0 || !fd_write_all(fd, lines + at, line))
            return errno;
        size += line;
        at += line;
    }
    return fd < 0 ? errno : 0;
}
