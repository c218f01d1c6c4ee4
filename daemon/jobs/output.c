/* Reads a command's stdout or stderr, and passes it on without splitting a character. */
#include "daemon/jobs/output.h"

#include "daemon/kept/kept.h"
#include "daemon/rpc/budget.h"
#include "src/base/simd.h"
#include "src/os/fd.h"
#include "src/policy/request.h"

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

/* A capture may always keep this much. */
#define CAPTURE_ASSURED (32 * KIB)
/* A client that runs more jobs than this leaves the budget's reserve to the others. */
#define MODEST_JOBS_MAX 8

/* Shared by all streams: the loop is done with it before the next is read. */
static char chunk[sizeof((struct output_stream){0}.held) + CHUNK];

/* If the disk or the client is behind, arranges to resume later, and returns true. */
static bool wait_for_room(struct output_stream *output)
{
    struct job_owner *owner = output->owner;
    if (owner->kept && kept_is_congested(owner->kept))
        kept_watch(owner->kept, &output->resume);
    else if (!output->captured && owner->ops->is_congested(owner) &&
             owner->ops->is_listening(owner))
        owner->ops->await_room(owner, &output->resume);
    else
        return false;
    return true;
}

/* A capture takes up to half as much again as it keeps: for its tail, and later as base64. */
static size_t capture_cost(const struct capture *capture, size_t added)
{
    const size_t kept = capture->total < capture->limit
                            ? min_size(capture->total + added, capture->limit)
                            : capture->limit;
    return kept + kept / 2;
}

/* Without room in the budget, the capture stays at the size that it has. Blocking the command
 * instead could deadlock it with the commands that hold the memory. */
static void add_to_capture(struct output_stream *output, const char *data, size_t length)
{
    struct capture *capture = &output->capture;
    const size_t growth = capture_cost(capture, length) - output->charged;
    const bool is_modest = capture->total < REQUEST_DEFAULT_MAX_OUTPUT &&
                           output->owner->group->running <= MODEST_JOBS_MAX;
    const size_t ceiling = is_modest ? BUDGET_RESERVE : BUDGET_TIGHT;
    const size_t lower = capture->total > CAPTURE_ASSURED ? capture->total : CAPTURE_ASSURED;
    if (growth > 0 && budget_used() + growth > ceiling && lower < capture->limit &&
        capture->total + length > lower) {
        capture_lower(capture, lower);
        output->lowered = true;
    }
    budget_charge(&output->charged, capture_cost(capture, length));
    capture_add(capture, data, length);
}

static void emit(struct output_stream *output, const char *data, size_t length)
{
    struct job_owner *owner = output->owner;
    if (length > 0 && owner->kept)
        kept_add(owner->kept, output->stream, data, length);
    if (length == 0 || !owner->ops->is_listening(owner))
        return;
    if (output->captured)
        add_to_capture(output, data, length);
    else
        owner->ops->output(owner, output->stream, data, length);
}

/* A command that fills its pipe gets a larger one, so that it blocks less often. */
static void enlarge(struct output_stream *output)
{
#ifdef F_SETPIPE_SZ
    fcntl(output->fd, F_SETPIPE_SZ, (int)(2 * CHUNK));
#endif
    output->enlarged = true;
}

static void release_held(void *context)
{
    struct output_stream *output = context;
    /* While the client is behind, the rest of the character may be waiting in the pipe. */
    if (list_linked(&output->resume.link)) {
        timer_set(output->hold, HOLD_MS);
        return;
    }
    emit(output, output->held, output->held_count);
    output->held_count = 0;
}

/* Keeps an unfinished UTF-8 character back, and returns the length without it. A short binary
 * message can end in such bytes too, and is sent whole, since its reader may be waiting for it. */
static size_t hold_back(struct output_stream *output, size_t length)
{
    size_t count = output_incomplete_tail(chunk, length);
    if (count > 0 && length <= SMALL_WRITE && !simd_best()->is_text(chunk, length - count))
        count = 0;
    memcpy(output->held, chunk + length - count, count);
    output->held_count = count;
    if (count > 0 && (output->hold || (output->hold = timer_new(release_held, output))))
        timer_set(output->hold, HOLD_MS);
    return length - count;
}

static void stop_reading(struct output_stream *output)
{
    poller_close(&output->poller);
    timer_close(&output->hold);
    if (output->held_count > 0 && output->rest.length == 0)
        buf_append(&output->rest, output->held, output->held_count);
    output->held_count = 0;
}

static void send_rest(struct output_stream *output)
{
    while (output->rest_sent < output->rest.length) {
        if (wait_for_room(output))
            return;
        const char *data = output->rest.data + output->rest_sent;
        size_t length = output->rest.length - output->rest_sent;
        if (length > CHUNK)
            length = CHUNK - output_incomplete_tail(data, CHUNK);
        output->rest_sent += length;
        emit(output, data, length);
    }
    deferred_schedule(output->drained);
}

/* A terminal reports its end as an error. */
static ssize_t read_output(struct output_stream *output, char *into, size_t size)
{
    const ssize_t got = read(output->fd, into, size);
    output->lost |=
        got < 0 && errno != EAGAIN && errno != EINTR && !(errno == EIO && output->is_terminal);
    return got;
}

static void pump(void *context, int events)
{
    (void)events;
    struct output_stream *output = context;
    if (wait_for_room(output)) {
        poller_want(output->poller, 0);
        return;
    }
    poller_want(output->poller, UV_READABLE);
    const ssize_t got = read_output(output, chunk + output->held_count, CHUNK);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        stop_reading(output);
        fd_close(&output->fd);
        send_rest(output);
        return;
    }
    if ((size_t)got >= 64 * KIB && !output->enlarged)
        enlarge(output);
    memcpy(chunk, output->held, output->held_count);
    emit(output, chunk, hold_back(output, output->held_count + (size_t)got));
}

static void on_resume(struct deferred_call *deferred)
{
    struct output_stream *output = CONTAINER_OF(deferred, struct output_stream, resume);
    if (output->poller)
        pump(output, 0);
    else
        send_rest(output);
}

bool output_stream_open(struct output_stream *output, int fd)
{
    output->fd = fd;
    output->resume.run = on_resume;
    output->poller = fd < 0 ? NULL : poller_new(fd, pump, output);
    if (output->poller)
        poller_want(output->poller, UV_READABLE);
    else
        fd_close(&output->fd);
    return output->poller != NULL;
}

/* Reads no more than was there, since a background process may go on writing. Returns whether
 * the stream has ended. */
static bool take_rest(struct output_stream *output)
{
    int waiting = 0;
    ioctl(output->fd, FIONREAD, &waiting);
    for (size_t left = output->is_terminal ? TERMINAL_REST : (size_t)waiting + 1; left > 0;) {
        const ssize_t got = read_output(output, chunk, min_size(left, CHUNK));
        if (got <= 0)
            return got == 0 || errno != EAGAIN;
        buf_append(&output->rest, chunk, (size_t)got);
        left -= (size_t)got;
    }
    return false;
}

int output_stream_finish(struct output_stream *output)
{
    if (!output->poller)
        return -1;
    stop_reading(output);
    if (take_rest(output))
        fd_close(&output->fd);
    output->lost |= output->rest.failed;
    send_rest(output);
    return fd_take(&output->fd);
}

bool output_stream_is_done(const struct output_stream *output)
{
    return !output->poller && output->rest_sent == output->rest.length;
}

void output_stream_free(struct output_stream *output)
{
    if (output->poller) {
        poller_close(&output->poller);
        fd_close(&output->fd);
    }
    timer_close(&output->hold);
    list_remove(&output->resume.link);
    buf_free(&output->rest);
    capture_free(&output->capture);
    budget_charge(&output->charged, 0);
}
