/* Copies bytes to a descriptor from a poll loop. It does not wait for a slow reader, yet never sets
 * O_NONBLOCK, because other processes share the descriptor's flags. It buffers at most one chunk
 * from its source, so a slow reader slows the source down. */
#pragma once

#include "proto/output.h"

#include <poll.h>

/* How the destination is written to. Chosen at the first write. */
enum relay_writing {
    RELAY_UNDECIDED,
    RELAY_BLOCKING, /* write(), for a file or a device such as /dev/null, which has no reader */
    RELAY_NOWAIT,   /* system_write_now() */
    RELAY_POLLED,   /* where that is unsupported: poll(), then write() of at most PIPE_BUF */
};

/* Start with relay_to. */
struct relay {
    int from; /* owned; -1 when there is no source, or no longer */
    int to;
    enum relay_writing writing;
    bool may_splice;
    bool full;       /* a splice found no room */
    struct buf held; /* read, and written as far as `sent` */
    size_t sent;
    size_t copied;
    struct capture *seen; /* optional; gets the bytes that are not spliced */
    bool has_messages;    /* it carries stderr, whose end `seen` must get */
    size_t quota;         /* of bytes still to take from the source */
    int read_error;       /* the errno that ended the source, or 0 */
    int error;            /* the errno of a failed write, after which everything is dropped */
};

struct relay relay_to(int to);
void relay_free(struct relay *relay);

/* Takes ownership of `from` as the source. */
void relay_attach(struct relay *relay, int from);

/* For a relay without a source: writes what fits now, and buffers the rest. */
void relay_write(struct relay *relay, const char *data, size_t length);

/* What to wait for; its descriptor is -1 when the relay has nothing left to do. */
struct pollfd relay_watch(const struct relay *relay);

/* Call when the descriptor from relay_watch is ready. */
void relay_advance(struct relay *relay);

/* Whether it waits for room in its destination. */
bool relay_stalled(const struct relay *relay);

/* Reads only the bytes that are in the source now, then closes it, even if it still has a
 * writer. */
void relay_drain(struct relay *relay);

/* Gives up as though a write had failed with `error`. */
void relay_abandon(struct relay *relay, int error);
