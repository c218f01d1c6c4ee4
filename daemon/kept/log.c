/* Writes and reads the files of a job's output. */
#include "daemon/kept/log.h"

#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define FILE_SIZE_MAX (1 * MIB)
#define FILES_MIN 8

/* Twice the length, plus the stream; in the host's byte order. */
typedef uint32_t record_header;

struct record {
    enum stream stream;
    const char *data;
    size_t length;
};

uint64_t log_offset(struct log_position position, enum output_view view)
{
    return view == VIEW_BOTH ? position.of[0] + position.of[1] : position.of[view];
}

static record_header header_of(enum stream stream, size_t length)
{
    return (record_header)(length << 1 | stream);
}

void log_add_record(struct buf *records, enum stream stream, const char *data, size_t length)
{
    const record_header header = header_of(stream, length);
    buf_append(records, &header, sizeof(header));
    buf_append(records, data, length);
}

/* A record that was written only in part counts for the bytes that it has. */
static bool next_record(const struct buf *records, size_t *at, struct record *record)
{
    record_header header = 0;
    if (records->length - *at < sizeof(header))
        return false;
    memcpy(&header, records->data + *at, sizeof(header));
    *at += sizeof(header);
    *record = (struct record){header & 1 ? STREAM_STDERR : STREAM_STDOUT, records->data + *at,
                              min_size(header >> 1, records->length - *at)};
    *at += record->length;
    return true;
}

bool log_parse_name(const char *name, struct log_position *start)
{
    char *end = NULL;
    start->of[0] = strtoull(name, &end, 10);
    if (end == name || *end != '-')
        return false;
    start->of[1] = strtoull(end + 1, &end, 10);
    return *end == '\0';
}

static char *path_of(const char *directory, struct log_position start)
{
    struct buf path = {0};
    buf_printf(&path, "%s/%" PRIu64 "-%" PRIu64, directory, start.of[0], start.of[1]);
    return buf_take(&path);
}

static int compare_positions(const void *left, const void *right)
{
    const uint64_t a = log_offset(*(const struct log_position *)left, VIEW_BOTH);
    const uint64_t b = log_offset(*(const struct log_position *)right, VIEW_BOTH);
    return (a > b) - (a < b);
}

/* Where each file starts, in order. */
static bool list_files(const char *directory, struct log_position **starts, size_t *count)
{
    *count = 0;
    DIR *listing = opendir(directory);
    if (!listing)
        return errno == ENOENT || errno == ENOTDIR;
    struct buf found = {0};
    struct log_position start;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (log_parse_name(entry->d_name, &start))
            buf_append(&found, &start, sizeof(start));
    closedir(listing);
    *starts = (struct log_position *)(void *)found.data;
    *count = found.length / sizeof(start);
    if (*count > 0)
        qsort(*starts, *count, sizeof(start), compare_positions);
    return !found.failed;
}

static size_t file_size_of(const struct log_writer *writer)
{
    return min_size(writer->limit / FILES_MIN, FILE_SIZE_MAX);
}

static void delete_file(const char *directory, struct log_position start)
{
    AUTO_FREE char *path = path_of(directory, start);
    if (path)
        unlink(path);
}

static int begin_file(struct log_writer *writer, const char *directory, struct log_position at)
{
    const uint64_t most = writer->limit / file_size_of(writer);
    AUTO_FREE struct log_position *starts = NULL;
    size_t count = 0;
    if (writer->files_made++ >= most && !list_files(directory, &starts, &count))
        return -1;
    for (size_t i = 0; count - i >= most; i++)
        delete_file(directory, starts[i]);
    writer->file = at;
    writer->file_size = 0;
    AUTO_FREE char *path = path_of(directory, at);
    return path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600) : -1;
}

/* Writes as much of the record as fits in one file. Returns how many bytes that was, or was to be.
 */
static size_t write_some(struct log_writer *writer, const char *directory, int *fd,
                         struct log_position at, struct record record)
{
    const size_t room = file_size_of(writer) - sizeof(record_header);
    if (*fd < 0 || writer->file_size >= room) {
        fd_close(fd);
        *fd = begin_file(writer, directory, at);
    }
    if (*fd < 0) {
        writer->file_size = 0;
        return record.length;
    }
    const size_t length = min_size(record.length, room - writer->file_size);
    record_header header = header_of(record.stream, length);
    const struct iovec parts[] = {{&header, sizeof(header)}, {(void *)record.data, length}};
    const ssize_t written = writev(*fd, parts, COUNT_OF(parts));
    if (written == (ssize_t)(sizeof(header) + length)) {
        writer->file_size += (size_t)written;
        return length;
    }
    if (writer->file_size == 0 && written <= (ssize_t)sizeof(header))
        delete_file(directory, writer->file);
    writer->file_size = 0;
    fd_close(fd);
    return length;
}

void log_write(struct log_writer *writer, const char *directory, struct log_position at,
               const struct buf *records)
{
    const bool goes_on = writer->file_size > 0 && compare_positions(&at, &writer->end) == 0;
    AUTO_FREE char *path = goes_on ? path_of(directory, writer->file) : NULL;
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    struct record record;
    for (size_t next = 0; next_record(records, &next, &record);) {
        while (record.length > 0) {
            const size_t length = write_some(writer, directory, &fd, at, record);
            at.of[record.stream] += length;
            record.data += length;
            record.length -= length;
        }
        writer->end = at;
    }
}

/* Adds what one file has to `piece`. Returns false when there is more, but it cannot be added. */
static bool take_records(const struct buf *records, struct log_position at, enum output_view view,
                         size_t limit, struct log_piece *piece)
{
    struct record record;
    for (size_t next = 0; next_record(records, &next, &record);) {
        const uint64_t start = log_offset(at, view);
        at.of[record.stream] += record.length;
        const uint64_t end = log_offset(at, view);
        if (end > start && start > piece->offset && piece->data.length == 0)
            piece->offset = start;
        const uint64_t wanted = piece->offset + piece->data.length;
        if (end == start || end <= wanted)
            continue;
        if (start > wanted)
            return false;
        const size_t range[] = {piece->data.length,
                                min_size(end - wanted, limit - piece->data.length)};
        if (view == VIEW_BOTH && record.stream == STREAM_STDERR && range[1] > 0)
            buf_append(&piece->stderr_ranges, range, sizeof(range));
        buf_append(&piece->data, record.data + (wanted - start), range[1]);
        if (wanted + range[1] < end)
            return false;
    }
    return true;
}

bool log_read(const char *directory, enum output_view view, uint64_t offset, size_t limit,
              struct log_piece *piece)
{
    *piece = (struct log_piece){.offset = offset, .at_end = true};
    AUTO_FREE struct log_position *starts = NULL;
    size_t count = 0;
    if (!list_files(directory, &starts, &count))
        return false;
    for (size_t i = 0; i < count && piece->at_end; i++) {
        if (i + 1 < count &&
            (log_offset(starts[i + 1], view) <= piece->offset + piece->data.length ||
             log_offset(starts[i + 1], view) == log_offset(starts[i], view)))
            continue;
        AUTO_FREE char *path = path_of(directory, starts[i]);
        AUTO_BUF struct buf records = {0};
        if (!path || (!file_read(path, FILE_SIZE_MAX, &records) && errno != ENOENT))
            return false;
        piece->at_end = take_records(&records, starts[i], view, limit, piece);
    }
    errno = ENOMEM;
    return !piece->data.failed && !piece->stderr_ranges.failed;
}

struct log_position log_end(const char *directory)
{
    AUTO_FREE struct log_position *starts = NULL;
    size_t count = 0;
    if (!list_files(directory, &starts, &count) || count == 0)
        return (struct log_position){0};
    struct log_position end = starts[count - 1];
    AUTO_FREE char *path = path_of(directory, end);
    AUTO_BUF struct buf records = {0};
    struct record record;
    if (path && file_read(path, FILE_SIZE_MAX, &records))
        for (size_t next = 0; next_record(&records, &next, &record);)
            end.of[record.stream] += record.length;
    return end;
}

void log_piece_free(struct log_piece *piece)
{
    buf_free(&piece->data);
    buf_free(&piece->stderr_ranges);
}
