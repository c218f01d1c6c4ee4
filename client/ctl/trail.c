#include "client/ctl/trail.h"

#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE (256 * KIB)
#define LINE_SIZE_MAX (64 * MIB)

static bool cannot_read(const char *path, struct error *err)
{
    return error_set(err, ERROR_EXECUTION, "cannot read %s: %s", path, strerror(errno));
}

static bool same_file(int a, int b)
{
    struct stat first;
    struct stat second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Sets `*fd` to -1 when there is no such file. */
static bool open_generation(const char *path, unsigned age, int *fd, struct error *err)
{
    AUTO_BUF struct buf name = {0};
    buf_puts(&name, path);
    if (age > 0)
        buf_printf(&name, ".%u", age);
    if (name.failed)
        return error_no_memory(err);
    *fd = open(name.data, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return *fd >= 0 || errno == ENOENT || cannot_read(name.data, err);
}

/* Puts the files that are newer than the one being read ahead of it. A rotation meanwhile moves
 * files the way that this walks, so it can show one twice, or leave a gap of one, but hides none.
 */
static bool find_newer(struct trail *trail, struct error *err)
{
    int current = trail->count > 0 ? trail->files[0] : -1;
    bool ok = true;
    trail->count = 0;
    for (unsigned age = 0, gap = 0; ok && gap < 2 && trail->count < TRAIL_FILES_MAX; age++) {
        AUTO_CLOSE int fd = -1;
        ok = open_generation(trail->path, age, &fd, err);
        gap = fd < 0 ? gap + 1 : 0;
        if (fd >= 0 && current >= 0 && same_file(fd, current))
            break;
        if (fd >= 0 && (trail->count == 0 || !same_file(fd, trail->files[trail->count - 1])))
            trail->files[trail->count++] = fd_take(&fd);
    }
    if (current >= 0 && trail->count == TRAIL_FILES_MAX)
        fd_close(&trail->files[--trail->count]);
    if (current >= 0)
        trail->files[trail->count++] = current;
    return ok;
}

/* Returns the bytes read, or -1. */
static ssize_t read_more(struct trail *trail, struct error *err)
{
    char *room = frame_reserve(&trail->reader, READ_SIZE);
    const ssize_t got = room ? read(trail->files[trail->count - 1], room, READ_SIZE) : -1;
    if (got < 0)
        cannot_read(trail->path, err);
    else
        frame_commit(&trail->reader, (size_t)got);
    return got;
}

/* Keeps a torn line from running into the next file's first. */
static bool end_line(struct trail *trail, struct error *err)
{
    char *room = frame_reserve(&trail->reader, 1);
    if (!room)
        return error_no_memory(err);
    *room = '\n';
    frame_commit(&trail->reader, 1);
    return true;
}

static bool rewind_if_truncated(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 && S_ISREG(info.st_mode) &&
           info.st_size < lseek(fd, 0, SEEK_CUR) && lseek(fd, 0, SEEK_SET) == 0;
}

/* TRAIL_LINE means that there may be one now. */
static enum trail_status advance(struct trail *trail, struct error *err)
{
    const size_t before = trail->count;
    const ssize_t got = before > 0 ? read_more(trail, err) : 0;
    if (got != 0)
        return got > 0 ? TRAIL_LINE : TRAIL_FAILED;
    if (before > 1)
        fd_close(&trail->files[--trail->count]);
    if (before > 1 || (before == 1 && rewind_if_truncated(trail->files[0])))
        return end_line(trail, err) ? TRAIL_LINE : TRAIL_FAILED;
    /* The current file is read once more after this, for what it got just before its rotation. */
    if (!find_newer(trail, err))
        return TRAIL_FAILED;
    return trail->count > before ? TRAIL_LINE : TRAIL_CAUGHT_UP;
}

enum trail_status trail_next(struct trail *trail, const char **line, size_t *length,
                             struct error *err)
{
    trail->reader.framing = FRAMING_LINES;
    trail->reader.limit = LINE_SIZE_MAX;
    for (;;) {
        const enum frame_status found = frame_next(&trail->reader, false, line, length, err);
        if (found == FRAME_READY)
            return TRAIL_LINE;
        const enum trail_status status = found == FRAME_SKIPPED ? TRAIL_LINE : advance(trail, err);
        if (status != TRAIL_LINE)
            return status;
    }
}

void trail_free(struct trail *trail)
{
    while (trail->count > 0)
        fd_close(&trail->files[--trail->count]);
    frame_reader_free(&trail->reader);
}
