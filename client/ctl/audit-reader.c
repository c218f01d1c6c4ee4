/* Reads the audit log across its rotated files, while the daemon may be rotating them. */
#include "client/ctl/audit-reader.h"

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

/* Opens the files that are newer than the one being read, and queues them after it. The walk goes
 * from newest to oldest, the direction in which a rotation moves files. A rotation during the walk
 * can therefore repeat a file or leave one number missing, but cannot hide a file. */
static bool find_newer(struct audit_reader *reader, struct error *err)
{
    int current = reader->count > 0 ? reader->files[0] : -1;
    bool ok = true;
    reader->count = 0;
    for (unsigned age = 0, gap = 0; ok && gap < 2 && reader->count < AUDIT_READER_FILES_MAX;
         age++) {
        AUTO_CLOSE int fd = -1;
        ok = open_generation(reader->path, age, &fd, err);
        gap = fd < 0 ? gap + 1 : 0;
        if (fd >= 0 && current >= 0 && same_file(fd, current))
            break;
        if (fd >= 0 && (reader->count == 0 || !same_file(fd, reader->files[reader->count - 1])))
            reader->files[reader->count++] = fd_take(&fd);
    }
    if (current >= 0 && reader->count == AUDIT_READER_FILES_MAX)
        fd_close(&reader->files[--reader->count]);
    if (current >= 0)
        reader->files[reader->count++] = current;
    return ok;
}

/* Returns the bytes read, or -1. */
static ssize_t read_more(struct audit_reader *reader, struct error *err)
{
    char *room = frame_reserve(&reader->lines, READ_SIZE);
    const ssize_t got = room ? read(reader->files[reader->count - 1], room, READ_SIZE) : -1;
    if (got < 0)
        cannot_read(reader->path, err);
    else
        frame_commit(&reader->lines, (size_t)got);
    return got;
}

/* Ends an unfinished last line, so that it is not joined to the next file's first. */
static bool end_line(struct audit_reader *reader, struct error *err)
{
    char *room = frame_reserve(&reader->lines, 1);
    if (!room)
        return error_no_memory(err);
    *room = '\n';
    frame_commit(&reader->lines, 1);
    return true;
}

static bool rewind_if_truncated(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 && S_ISREG(info.st_mode) &&
           info.st_size < lseek(fd, 0, SEEK_CUR) && lseek(fd, 0, SEEK_SET) == 0;
}

/* Reads more, or moves to the next file. AUDIT_READER_LINE means that a line may now be ready. */
static enum audit_reader_status advance(struct audit_reader *reader, struct error *err)
{
    const size_t before = reader->count;
    const ssize_t got = before > 0 ? read_more(reader, err) : 0;
    if (got != 0)
        return got > 0 ? AUDIT_READER_LINE : AUDIT_READER_FAILED;
    if (before > 1)
        fd_close(&reader->files[--reader->count]);
    if (before > 1 || (before == 1 && rewind_if_truncated(reader->files[0])))
        return end_line(reader, err) ? AUDIT_READER_LINE : AUDIT_READER_FAILED;
    /* The current file is read once more after this, for what it got just before its rotation. */
    if (!find_newer(reader, err))
        return AUDIT_READER_FAILED;
    return reader->count > before ? AUDIT_READER_LINE : AUDIT_READER_CAUGHT_UP;
}

enum audit_reader_status audit_reader_next(struct audit_reader *reader, const char **line,
                                           size_t *length, struct error *err)
{
    reader->lines.framing = FRAMING_LINES;
    reader->lines.limit = LINE_SIZE_MAX;
    for (;;) {
        const enum frame_status found = frame_next(&reader->lines, false, line, length, err);
        if (found == FRAME_READY)
            return AUDIT_READER_LINE;
        const enum audit_reader_status status =
            found == FRAME_SKIPPED ? AUDIT_READER_LINE : advance(reader, err);
        if (status != AUDIT_READER_LINE)
            return status;
    }
}

void audit_reader_free(struct audit_reader *reader)
{
    while (reader->count > 0)
        fd_close(&reader->files[--reader->count]);
    frame_reader_free(&reader->lines);
}
