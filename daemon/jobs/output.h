/* One of a command's output streams, on its way to the client. It is read only while the client
 * keeps up, so a slow client blocks its own command and nothing else. */
#pragma once

#include "daemon/wire/call.h"
#include "proto/output.h"

struct outlet {
    /* Set these and zero the rest. */
    struct connection *connection;
    const char *id; /* as JSON text; NULL discards the output */
    enum stream stream;
    bool captured;
    struct capture capture;
    struct later *drained; /* scheduled when outlet_is_done becomes true */

    int fd;
    struct poller *poller;
    struct later resume;
    char held[3]; /* the start of a character */
    size_t held_count;
    struct alarm *hold;
    bool enlarged;
    struct buf rest; /* what was left when the command ended */
    size_t rest_sent;
};

/* Takes over `fd`, even when it fails. */
bool outlet_open(struct outlet *outlet, int fd);

/* Takes what the command left, and reads no more. Returns the descriptor if something can still
 * write to it, or else -1. */
int outlet_finish(struct outlet *outlet);

bool outlet_is_done(const struct outlet *outlet);
void outlet_free(struct outlet *outlet);
