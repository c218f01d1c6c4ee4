/* A socket in the loop. It reads only when asked, and then once for each turn of the loop, which
 * gives backpressure and fairness. A call that returns "waiting" has arranged a wake-up. */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/loop/waker.h"
#include "daemon/proxy/tls.h"
#include "src/base/buf.h"
#include "src/net/echo.h"

struct channel {
    struct poller *poller;
    struct waker waker;
    int fd;
    int ready,
        armed;      /* UV_READABLE and UV_WRITABLE: the events that came, and that are polled for */
    bool waking;    /* its waker is running, so a close must not free it yet */
    bool ended;     /* the peer will send no more */
    struct buf in;  /* read, and not yet understood */
    struct buf out; /* not yet written */
    struct tls *tls; /* or NULL; `in` and `out` hold plain text either way */
};

enum flow { FLOW_WAITING, FLOW_DONE, FLOW_SOURCE_FAILED, FLOW_SINK_FAILED, FLOW_MALFORMED };

/* Takes over `fd`, even when it fails, which sets errno. A negative `fd` fails and leaves errno. */
struct channel *channel_new(int fd, struct waker waker);

/* Asks for a wake-up when the socket is next ready for `event`. */
void channel_await(struct channel *channel, int event);

/* Whether the socket has become ready for `event` since this last said so. */
bool channel_take_ready(struct channel *channel, int event);

static inline struct span channel_input(const struct channel *channel)
{
    return (struct span){buf_text(&channel->in), channel->in.length};
}

void channel_consume(struct channel *channel, size_t length);

/* Adds to `in`. The end of the stream is a failure that sets `ended`. */
enum progress channel_fill(struct channel *channel);

/* Writes all of `out`. */
enum progress channel_flush(struct channel *channel);

/* Writes all of `out`, and then tells the peer that no more will come. Unless the stream is
 * `whole`, TLS ends without its closing message, so that the peer can tell. */
enum progress channel_end(struct channel *channel, bool whole);

/* Whether its TLS ended without the closing message. */
static inline bool channel_was_cut(const struct channel *channel)
{
    return channel->tls && !channel->tls->closed;
}

/* From now on it speaks TLS, whose first bytes may be in `in`. Takes over `ssl`; NULL fails. */
bool channel_start_tls(struct channel *channel, struct ssl_st *ssl);
enum progress channel_handshake(struct channel *channel);

/* Passes `body` along, after what is in `to->out`, and leaves what follows it in `from->in`.
 * `echo` may be NULL. */
enum flow channel_pump(struct channel *from, struct channel *to, struct body *body,
                       struct echo *echo);

/* Makes the close a reset, so that the peer cannot take a cut stream for a whole one. */
void channel_reset_on_close(const struct channel *channel);

/* Closes the socket at once and sets `*channel`, which may be NULL, to NULL. */
void channel_close(struct channel **channel);
