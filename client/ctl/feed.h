/* Sends this process's stdin to a command, no faster than the command takes it. */
#pragma once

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
};

/* Whether to wait for stdin now. */
bool feed_hungry(const struct feed *feed);

/* Call when stdin is ready. These two fail only when input would be lost. */
bool feed_advance(struct feed *feed, struct sbx_client *client, int64_t exec,
                  struct sbx_error *error);

/* Call with the answers to other requests than the exec. */
bool feed_note(struct feed *feed, const struct sbx_event *answer, struct sbx_error *error);

void feed_free(struct feed *feed);
