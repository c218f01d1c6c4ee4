/* Sends this process's stdin to a command, no faster than the command takes it: through the
 * command's own pipe where the daemon hands that over, else as `write` requests. */
#pragma once

#include "client/ctl/relay.h"
#include "client/sbx.h"
#include "src/base/buf.h"

#define FORWARDER_WINDOW 4 /* `write` requests that may await an answer at once */

/* WAITING -> FORWARDING -> ENDED, or straight from WAITING to ENDED. */
enum forwarder_state {
    FORWARDER_WAITING, /* the command is not ready for input, so stdin is left unread */
    FORWARDER_FORWARDING,
    FORWARDER_ENDED, /* at the end of stdin, after a failure, or when the command takes no more */
};

/* Set `from_terminal`; zero the rest. */
struct stdin_forwarder {
    enum forwarder_state state;
    bool from_terminal;
    struct {
        int64_t id; /* 0 for a free slot */
        size_t length;
    } unanswered[FORWARDER_WINDOW];
    struct buf chunk;
    bool piped;         /* input goes through `relay`, not through `write` requests */
    struct relay relay; /* the forwarder owns its destination too */
};

/* Starts reading stdin, unless the forwarder has ended. */
void forwarder_start(struct stdin_forwarder *forwarder);

/* Stops reading stdin for good. The command is sent no end of file. */
void forwarder_stop(struct stdin_forwarder *forwarder);

/* What to poll for. Its descriptor is -1 when there is nothing to wait for. */
struct pollfd forwarder_watch(const struct stdin_forwarder *forwarder);

/* The next three fail only when input would be lost. The command is then sent no end of file, so
 * that it cannot take part of its input for the whole. */

/* Takes ownership of `pipe`, the write end of the command's stdin. */
bool forwarder_attach(struct stdin_forwarder *forwarder, int pipe, struct sbx_error *error);

/* Call when the descriptor from forwarder_watch is ready. `exec` is the id of the `exec` request.
 */
bool forwarder_advance(struct stdin_forwarder *forwarder, struct sbx_client *client, int64_t exec,
                       struct sbx_error *error);

/* Call with the answer to every request but the `exec`. Ignores those to requests it did not send.
 */
bool forwarder_on_answer(struct stdin_forwarder *forwarder, const struct sbx_event *answer,
                         struct sbx_error *error);

void forwarder_free(struct stdin_forwarder *forwarder);
