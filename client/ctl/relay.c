/* Copies or splices bytes from one descriptor to another without blocking. */
#include "client/ctl/relay.h"

#include "client/ctl/system.h"
#include "src/os/fd.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK_SIZE (128 * KIB)
#define BULK_PIPE_SIZE (256 * KIB)

/* Bytes to copy before splicing starts. A pipe holds 64 KiB of small writes, but only 16 splices. A
 * caller that waits for the command to end before reading its short output would otherwise
 * deadlock. */
#define COPY_FIRST (64 * KIB)

/* The end of what is in a pipe may be a command's last message, so this much is never spliced. */
#define MESSAGES_SIZE (8 * KIB)

struct relay relay_to(int to)
{
    return (struct relay){.from = -1, .to = to, .quota = SIZE_MAX};
}

void relay_free(struct relay *relay)
{
    fd_close(&relay->from);
    buf_free(&relay->held);
    relay->sent = 0;
    relay->full = false;
}

void relay_abandon(struct relay *relay, int error)
{
    relay_free(relay);
    relay->error = error;
}

void relay_attach(struct relay *relay, int from)
{
    relay->from = from;
}

/* Chooses how to write, by the destination's type. Regular files are not spliced to, because that
 * loses bytes when another process writes at the same offset. */
static void choose_writing(struct relay *relay)
{
    struct stat info = {0};
    fstat(relay->to, &info);
    const bool sink = S_ISCHR(info.st_mode) && !isatty(relay->to);
    relay->may_splice = sink || S_ISFIFO(info.st_mode);
    relay->writing =
        sink || S_ISREG(info.st_mode) || S_ISBLK(info.st_mode) ? RELAY_BLOCKING : RELAY_NOWAIT;
}

static ssize_t write_some(struct relay *relay, const char *data, size_t length)
{
    if (relay->writing == RELAY_UNDECIDED)
        choose_writing(relay);
    if (relay->writing == RELAY_BLOCKING)
        return write(relay->to, data, length);
    if (relay->writing == RELAY_NOWAIT) {
        const ssize_t written = system_write_now(relay->to, data, length);
        if (written >= 0 || errno != ENOTSUP)
            return written;
        relay->writing = RELAY_POLLED;
    }
    if (system_poll(&(struct pollfd){.fd = relay->to, .events = POLLOUT}, 1, 0) > 0)
        return write(relay->to, data, min_size(length, PIPE_BUF));
    errno = EAGAIN;
    return -1;
}

/* Writes what fits without waiting, and returns the number of bytes written. */
static size_t write_available(struct relay *relay, const char *data, size_t length)
{
    size_t done = 0;
    while (done < length) {
        const ssize_t written = write_some(relay, data + done, length - done);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            relay_abandon(relay, errno);
        if (written <= 0)
            break;
        done += (size_t)written;
    }
    return done;
}

static void flush(struct relay *relay)
{
    const size_t done =
        write_available(relay, relay->held.data + relay->sent, relay->held.length - relay->sent);
    relay->sent += done;
    if (relay->sent >= relay->held.length) {
        buf_truncate(&relay->held, 0);
        relay->sent = 0;
    }
}

void relay_write(struct relay *relay, const char *data, size_t length)
{
    if (relay->seen)
        capture_add(relay->seen, data, length);
    const size_t done =
        relay->error || relay->held.length ? 0 : write_available(relay, data, length);
    if (!relay->error && done < length)
        buf_append(&relay->held, data + done, length - done);
    if (relay->held.failed)
        relay_abandon(relay, ENOMEM);
}

/* Accounts for one attempt to take from the source. */
static void note_taken(struct relay *relay, ssize_t taken)
{
    if (taken > 0 && relay->quota != SIZE_MAX)
        relay->quota -= (size_t)taken;
    if (taken < 0 && errno != EAGAIN && errno != EINTR)
        relay->read_error = errno;
    if (taken == 0 || relay->quota == 0 || relay->read_error)
        fd_close(&relay->from);
}

static void copy(struct relay *relay)
{
    char *room = buf_reserve(&relay->held, CHUNK_SIZE);
    if (!room) {
        relay_abandon(relay, ENOMEM);
        return;
    }
    const ssize_t got = read(relay->from, room, min_size(CHUNK_SIZE, relay->quota));
    note_taken(relay, got);
    if (got <= 0)
        return;
    if (relay->seen)
        capture_add(relay->seen, room, (size_t)got);
    if (relay->copied < COPY_FIRST) {
        relay->copied += (size_t)got;
        if (relay->copied >= COPY_FIRST && relay->from >= 0)
            system_grow_pipe(relay->from, BULK_PIPE_SIZE);
    }
    buf_commit(&relay->held, (size_t)got);
    flush(relay);
}

/* How many bytes to splice now; 0 to copy instead. */
static size_t splice_size(const struct relay *relay)
{
    int waiting = 0;
    if (!relay->may_splice || relay->copied < COPY_FIRST)
        return 0;
    if (!relay->has_messages)
        return BULK_PIPE_SIZE;
    return ioctl(relay->from, FIONREAD, &waiting) == 0 && (size_t)waiting > 2 * MESSAGES_SIZE
               ? (size_t)waiting - MESSAGES_SIZE
               : 0;
}

static void splice_once(struct relay *relay, size_t size)
{
    const ssize_t moved = system_splice(relay->from, relay->to, min_size(size, relay->quota));
    if (moved >= 0)
        note_taken(relay, moved);
    else if (errno == EAGAIN)
        relay->full = true;
    else if (errno == EINVAL)
        relay->may_splice = false;
    else if (errno != EINTR)
        relay_abandon(relay, errno);
}

static void take(struct relay *relay)
{
    const size_t size = splice_size(relay);
    if (size > 0)
        splice_once(relay, size);
    else
        copy(relay);
}

void relay_advance(struct relay *relay)
{
    if (relay->held.length > 0)
        flush(relay);
    else if (relay->full)
        relay->full = false;
    else if (relay->from >= 0)
        take(relay);
}

bool relay_stalled(const struct relay *relay)
{
    return relay->held.length > 0 || relay->full;
}

struct pollfd relay_watch(const struct relay *relay)
{
    return relay_stalled(relay) ? (struct pollfd){.fd = relay->to, .events = POLLOUT}
                                : (struct pollfd){.fd = relay->from, .events = POLLIN};
}

void relay_drain(struct relay *relay)
{
    int waiting = 0;
    if (relay->from >= 0 && ioctl(relay->from, FIONREAD, &waiting) == 0 && waiting > 0)
        relay->quota = (size_t)waiting;
    else
        fd_close(&relay->from);
}
