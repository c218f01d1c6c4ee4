/* One of a command's output streams, on its way to the client. It is read only while the client
 * keeps up, so a slow client blocks its own command and nothing else. */
#pragma once

#include "daemon/rpc/call.h"
#include "proto/output.h"

struct output_stream {
    /* Set these and zero the rest. */
    struct connection *connection;
    const char *id; /* as JSON text; NULL discards the output */
    enum stream stream;
    bool captured;
    struct capture capture;
    struct deferred_call *drained; /* scheduled when output_stream_is_done becomes true */

    int fd;
    struct poller *poller;
    struct deferred_call resume;
    char held[3]; /* the start of a character */
    size_t held_count;
    struct timer *hold;
    bool enlarged;
    struct buf rest; /* what was left when the command ended */
    size_t rest_sent;
};

/* Takes over `fd`, even when it fails. */
bool output_stream_open(struct output_stream *output, int fd);

/* Takes what the command left, and reads no more. Returns the descriptor if something can still
 * write to it, or else -1. */
int output_stream_finish(struct output_stream *output);

bool output_stream_is_done(const struct output_stream *output);
void output_stream_free(struct output_stream *output);
