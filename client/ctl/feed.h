/* Sends this process's stdin to a command, no faster than the command takes it: through the
 * command's own pipe where the daemon hands that over, else as `write` requests. */
#pragma once

#include "client/ctl/relay.h"
#include "client/sbx.h"
#include "src/base/buf.h"

#define FEED_WINDOW 4

/* Zeroed, it reads nothing. */
struct feed {
    bool wanted; /* the command is ready for input */
    bool from_terminal, ended;
    struct {
        int64_t id; /* 0 for a free slot */
        size_t length;
    } unanswered[FEED_WINDOW];
    struct buf chunk;
    bool piped;
    struct relay relay; /* when piped; its destination is owned too */
};

/* What to wait for; its descriptor is -1 when there is nothing. */
struct pollfd feed_watch(const struct feed *feed);

/* Takes over the write end of the command's stdin. These three fail only when input would be
 * lost, and then never let the command see an end of file. */
bool feed_attach(struct feed *feed, int pipe, struct sbx_error *error);

/* Call when what feed_watch gave is ready. */
bool feed_advance(struct feed *feed, struct sbx_client *client, int64_t exec,
                  struct sbx_error *error);

/* Call with the answers to other requests than the exec. */
bool feed_note(struct feed *feed, const struct sbx_event *answer, struct sbx_error *error);

void feed_free(struct feed *feed);
