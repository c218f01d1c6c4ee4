/* Buffered reading and writing on one socket, and passing a body from one socket to another. */
#include "daemon/proxy/channel.h"

#include "daemon/proxy/splice.h"
#include "src/os/fd.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define READ_MIN (16 * KIB)
#define READ_BUDGET (8 * MIB)

static size_t open_channels;

/* A stalled receiver leaves at most one read in memory, so reads shrink as channels multiply. */
static size_t read_size(void)
{
    const size_t share = READ_BUDGET / open_channels;
    return share < READ_MIN ? READ_MIN : min_size(share, SPLICE_MAX);
}

static void arm(struct channel *channel, int events)
{

    channel->armed = events;
    poller_want(channel->poller, events);
}

static void free_channel(struct channel *channel)
{
    buf_free(&channel->in);
    buf_free(&channel->out);
    tls_free(channel->tls);
    free(channel);
}

static void on_event(void *context, int events)
{
    struct channel *channel = context;
    channel->ready |= events;
    channel->waking = true;
    waker_wake(channel->waker);
    channel->waking = false;
    if (channel->poller)
        arm(channel, channel->armed & ~channel->ready);
    else
        free_channel(channel);
}

struct channel *channel_new(int fd, struct waker waker)
{
    if (fd < 0)
        return NULL;
    struct channel *channel = calloc(1, sizeof(*channel));
    if (!channel || !(channel->poller = poller_new(fd, on_event, channel))) {
        const int error = errno;
        free(channel);
        close(fd);
        errno = error;
        return NULL;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    channel->waker = waker;
    channel->fd = fd;
    open_channels++;
    return channel;
}

void channel_await(struct channel *channel, int event)
{
    channel->ready &= ~event;
    arm(channel, channel->armed | event);
}

bool channel_take_ready(struct channel *channel, int event)
{
    if (!(channel->ready & event)) {
        channel_await(channel, event);
        return false;
    }
    channel->ready &= ~event;
    return true;
}

static void consume(struct buf *buf, size_t length)
{
    if (length == buf->length)
        buf_free(buf);
    else
        buf_consume(buf, length);
}

void channel_consume(struct channel *channel, size_t length)
{
    consume(&channel->in, length);
}

static bool has_tls_failed(const struct channel *channel)
{
    return channel->tls && channel->tls->problem;
}

/* An end or a failure that follows some text is reported by the next read. */
static enum progress decrypt(struct channel *channel, struct span records)
{
    const size_t before = channel->in.length;
    tls_receive(channel->tls, records, &channel->in);
    channel->ended = channel->tls->closed;
    const bool over = channel->ended || channel->tls->problem;
    return channel->in.failed || (over && channel->in.length == before) ? PROGRESS_FAILED
                                                                        : PROGRESS_DONE;
}

static enum progress read_some(struct channel *channel, size_t max)
{
    static char scratch[SPLICE_MAX];
    const ssize_t length = read(channel->fd, scratch, max);
    if (length < 0 && (errno == EAGAIN || errno == EINTR)) {
        channel_await(channel, UV_READABLE);
        return PROGRESS_WAITING;
    }
    channel->ended = length == 0;
    if (length <= 0)
        return PROGRESS_FAILED;
    if (channel->tls)
        return decrypt(channel, (struct span){scratch, (size_t)length});
    buf_append(&channel->in, scratch, (size_t)length);
    return channel->in.failed ? PROGRESS_FAILED : PROGRESS_DONE;
}

enum progress channel_fill(struct channel *channel)
{
    if (channel->ended || has_tls_failed(channel))
        return PROGRESS_FAILED;
    return channel_take_ready(channel, UV_READABLE) ? read_some(channel, READ_MIN)
                                                    : PROGRESS_WAITING;
}

enum progress channel_flush(struct channel *channel)
{
    if (channel->out.failed)
        return PROGRESS_FAILED;
    if (channel->tls && channel->out.length > 0) {
        tls_send(channel->tls, (struct span){channel->out.data, channel->out.length});
        buf_free(&channel->out);
        if (channel->tls->problem)
            return PROGRESS_FAILED;
    }
    struct buf *pending = channel->tls ? &channel->tls->sealed : &channel->out;
    if (pending->length == 0)
        return PROGRESS_DONE;
    const ssize_t length = write(channel->fd, pending->data, pending->length);
    if (length < 0 && errno != EAGAIN && errno != EINTR)
        return PROGRESS_FAILED;
    if (length > 0)
        consume(pending, (size_t)length);
    if (pending->length == 0)
        return PROGRESS_DONE;
    channel_await(channel, UV_WRITABLE);
    return PROGRESS_WAITING;
}

enum progress channel_end(struct channel *channel, bool whole)
{
    enum progress progress = channel_flush(channel);
    if (progress == PROGRESS_DONE && channel->tls && whole) {
        tls_send_close(channel->tls);
        progress = channel_flush(channel);
    }
    if (progress == PROGRESS_DONE)
        shutdown(channel->fd, SHUT_WR);
    return progress;
}

bool channel_start_tls(struct channel *channel, struct ssl_st *ssl)
{
    channel->tls = tls_new(ssl);
    if (!channel->tls)
        return false;
    AUTO_BUF struct buf records = channel->in;
    channel->tls->sealed = channel->out;
    channel->in = channel->out = (struct buf){0};
    decrypt(channel, (struct span){buf_text(&records), records.length});
    return true;
}

enum progress channel_handshake(struct channel *channel)
{
    for (;;) {
        const enum progress flushed = channel_flush(channel);
        if (flushed != PROGRESS_DONE || channel->tls->established)
            return flushed;
        const enum progress read = channel_fill(channel);
        if (read == PROGRESS_FAILED)
            channel_flush(channel); /* the alert that says why */
        if (read != PROGRESS_DONE && !channel->tls->established)
            return read;
    }
}

/* Moves the body's share of `from->in` to `to->out`, which is empty. */
static void pass_input(struct channel *from, struct channel *to, struct body *body,
                       struct echo *echo)
{
    if (echo) {
        if (!echo_take(echo, body, &from->in, &to->out))
            channel_consume(from, echo_pass(echo, body, channel_input(from), &to->out));
        return;
    }
    const size_t length = body_scan(body, channel_input(from));
    if (length < from->in.length) {
        buf_append(&to->out, from->in.data, length);
        channel_consume(from, length);
        return;
    }
    buf_free(&to->out);
    to->out = from->in;
    from->in = (struct buf){0};
}

static enum progress pass_socket(struct channel *from, struct channel *to, struct body *body)
{
    if (from->ended || has_tls_failed(from))
        return PROGRESS_FAILED;
    if (!channel_take_ready(from, UV_READABLE))
        return PROGRESS_WAITING;
    const size_t size = read_size();
    const uint64_t opaque = body_opaque(body);
    const ssize_t moved =
        opaque < READ_MIN || from->tls || to->tls
            ? 0
            : splice_move(from->fd, to->fd, opaque < size ? (size_t)opaque : size, &to->out);
    if (moved == 0)
        return read_some(from, min_size(size, 4 * READ_MIN));
    if (moved < 0)
        return PROGRESS_FAILED;
    body_skip(body, (size_t)moved);
    return PROGRESS_DONE;
}

enum flow channel_pump(struct channel *from, struct channel *to, struct body *body,
                       struct echo *echo)
{
    for (;;) {
        if (body->state == BODY_MALFORMED)
            return FLOW_MALFORMED;
        const enum progress flushed = channel_flush(to);
        if (flushed != PROGRESS_DONE)
            return flushed == PROGRESS_WAITING ? FLOW_WAITING : FLOW_SINK_FAILED;
        if (body->state == BODY_DONE)
            return FLOW_DONE;
        if (from->in.length > 0) {
            pass_input(from, to, body, echo);
            continue;
        }
        const enum progress passed = pass_socket(from, to, body);
        if (passed == PROGRESS_WAITING)
            return FLOW_WAITING;
        if (passed == PROGRESS_DONE)
            continue;
        if (!from->ended || body->state != BODY_UNTIL_CLOSE)
            return FLOW_SOURCE_FAILED;
        if (!echo || echo->held.length == 0 || to->out.failed)
            return FLOW_DONE;
        echo_finish(echo, &to->out);
    }
}

void channel_reset_on_close(const struct channel *channel)
{
    const struct linger none = {.l_onoff = 1, .l_linger = 0};
    if (channel)
        setsockopt(channel->fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
}

void channel_close(struct channel **channel)
{
    if (!*channel)
        return;
    poller_close(&(*channel)->poller);
    fd_close(&(*channel)->fd);
    if (!(*channel)->waking)
        free_channel(*channel);
    *channel = NULL;
    if (--open_channels == 0)
        splice_release();
}
