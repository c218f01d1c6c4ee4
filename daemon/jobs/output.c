#include "daemon/jobs/output.h"

#include "src/base/fd.h"
#include "src/base/simd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CHUNK (128 * KIB)
/* After this, bytes that look like the start of a character are taken for binary data. */
#define HOLD_MS 2000
#define SMALL_WRITE (4 * KIB)
/* More than a terminal's buffers hold, which FIONREAD does not count in full. */
#define TERMINAL_REST (128 * KIB)

/* Shared by all outlets: the loop is done with it before the next is read. */
static char chunk[sizeof((struct outlet){0}.held) + CHUNK];

static bool must_wait(const struct outlet *outlet)
{
    return !outlet->captured && outlet->id && connection_is_congested(outlet->connection);
}

static void emit(struct outlet *outlet, const char *data, size_t length)
{
    struct connection *connection = outlet->connection;
    if (length == 0 || !outlet->id || !connection_is_open(connection))
        return;
    if (outlet->captured) {
        capture_add(&outlet->capture, data, length);
        return;
    }
    output_write(&connection->outbox.bytes, connection->reader.framing, outlet->id, outlet->stream,
                 data, length);
    connection_flush(connection);
}

/* A command that fills its pipe gets a larger one, and with it fewer turns to wait for. */
static void enlarge(struct outlet *outlet)
{
#ifdef F_SETPIPE_SZ
    fcntl(outlet->fd, F_SETPIPE_SZ, (int)(2 * CHUNK));
#endif
    outlet->enlarged = true;
}

static void release_held(void *context)
{
    struct outlet *outlet = context;
    /* While the client is behind, the rest of the character may be waiting in the pipe. */
    if (list_linked(&outlet->resume.link)) {
        alarm_set(outlet->hold, HOLD_MS);
        return;
    }
    emit(outlet, outlet->held, outlet->held_count);
    outlet->held_count = 0;
}

/* Keeps an unfinished character back, and returns the length without it. A binary message can end
 * the same way, and its reader may be waiting for it. */
static size_t hold_back(struct outlet *outlet, size_t length)
{
    size_t count = output_incomplete_tail(chunk, length);
    if (count > 0 && length <= SMALL_WRITE && !simd_best()->is_text(chunk, length - count))
        count = 0;
    memcpy(outlet->held, chunk + length - count, count);
    outlet->held_count = count;
    if (count > 0 && (outlet->hold || (outlet->hold = alarm_new(release_held, outlet))))
        alarm_set(outlet->hold, HOLD_MS);
    return length - count;
}

static void stop_reading(struct outlet *outlet)
{
    poller_close(&outlet->poller);
    alarm_close(&outlet->hold);
    if (outlet->held_count > 0 && outlet->rest.length == 0)
        buf_append(&outlet->rest, outlet->held, outlet->held_count);
    outlet->held_count = 0;
}

static void send_rest(struct outlet *outlet)
{
    while (outlet->rest_sent < outlet->rest.length) {
        if (must_wait(outlet)) {
            connection_await_room(outlet->connection, &outlet->resume);
            return;
        }
        const char *data = outlet->rest.data + outlet->rest_sent;
        size_t length = outlet->rest.length - outlet->rest_sent;
        if (length > CHUNK)
            length = CHUNK - output_incomplete_tail(data, CHUNK);
        outlet->rest_sent += length;
        emit(outlet, data, length);
    }
    later_schedule(outlet->drained);
}

static void pump(void *context, int events)
{
    (void)events;
    struct outlet *outlet = context;
    if (must_wait(outlet)) {
        poller_want(outlet->poller, 0);
        connection_await_room(outlet->connection, &outlet->resume);
        return;
    }
    poller_want(outlet->poller, UV_READABLE);
    const ssize_t got = read(outlet->fd, chunk + outlet->held_count, CHUNK);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        stop_reading(outlet);
        fd_close(&outlet->fd);
        send_rest(outlet);
        return;
    }
    if ((size_t)got >= 64 * KIB && !outlet->enlarged)
        enlarge(outlet);
    memcpy(chunk, outlet->held, outlet->held_count);
    emit(outlet, chunk, hold_back(outlet, outlet->held_count + (size_t)got));
}

static void on_resume(struct later *later)
{
    struct outlet *outlet = CONTAINER_OF(later, struct outlet, resume);
    if (outlet->poller)
        pump(outlet, 0);
    else
        send_rest(outlet);
}

bool outlet_open(struct outlet *outlet, int fd)
{
    outlet->fd = fd;
    outlet->resume.run = on_resume;
    outlet->poller = fd < 0 ? NULL : poller_new(fd, pump, outlet);
    if (outlet->poller)
        poller_want(outlet->poller, UV_READABLE);
    else
        fd_close(&outlet->fd);
    return outlet->poller != NULL;
}

/* Reads no more than was there, since a background process may go on writing. Returns whether
 * the stream has ended. */
static bool take_rest(struct outlet *outlet)
{
    int waiting = 0;
    ioctl(outlet->fd, FIONREAD, &waiting);
    for (size_t left = isatty(outlet->fd) ? TERMINAL_REST : (size_t)waiting + 1; left > 0;) {
        const ssize_t got = read(outlet->fd, chunk, min_size(left, CHUNK));
        if (got <= 0)
            return got == 0 || errno != EAGAIN;
        buf_append(&outlet->rest, chunk, (size_t)got);
        left -= (size_t)got;
    }
    return false;
}

int outlet_finish(struct outlet *outlet)
{
    if (!outlet->poller)
        return -1;
    stop_reading(outlet);
    if (take_rest(outlet))
        fd_close(&outlet->fd);
    /* Output with a hole in it must not be followed by a result. */
    if (outlet->rest.failed)
        connection_send(outlet->connection, NULL);
    send_rest(outlet);
    return fd_take(&outlet->fd);
}

bool outlet_is_done(const struct outlet *outlet)
{
    return !outlet->poller && outlet->rest_sent == outlet->rest.length;
}

void outlet_free(struct outlet *outlet)
{
    if (outlet->poller) {
        poller_close(&outlet->poller);
        fd_close(&outlet->fd);
    }
    alarm_close(&outlet->hold);
    list_remove(&outlet->resume.link);
    buf_free(&outlet->rest);
    capture_free(&outlet->capture);
}
