/* One of a command's output streams, on its way to the job's owner. It is read only while the owner
 * keeps up, so a slow client blocks its own command and nothing else. */
#pragma once

#include "daemon/jobs/owner.h"
#include "proto/output.h"

struct output_stream {
    /* Set these and zero the rest. */
    struct job_owner *owner;
    enum stream stream;
    bool captured; /* keep it for the result, instead of passing it on as it comes */
    bool is_terminal;
    struct capture capture;
    struct deferred_call *drained; /* scheduled when output_stream_is_done becomes true */

    size_t charged; /* for the capture, against the budget */
    bool lowered;   /* the budget had no room for all of its limit */
    bool lost;      /* some could not be read, or kept in memory */
    int fd;
    struct poller *poller;
    struct deferred_call resume;
    char held[3]; /* the first bytes of a UTF-8 character, until the rest comes */
    size_t held_count;
    struct timer *hold;
    bool enlarged;
    struct buf rest; /* what was left when the command ended */
    size_t rest_sent;
};

/* Takes over `fd`, even when it fails. */
bool output_stream_open(struct output_stream *output, int fd);

/* Call when the command has ended: takes what is in the pipe, and reads no more. Hands over the
 * descriptor if something can still write to it, and otherwise returns -1. */
int output_stream_finish(struct output_stream *output);

/* Whether the owner has had all of it. True for a zeroed stream. */
bool output_stream_is_done(const struct output_stream *output);
void output_stream_free(struct output_stream *output);
