/* Carries bytes to a descriptor without waiting for it, and without changing its flags, which the
 * caller's other processes share. It holds one chunk at most, so a slow reader holds the source
 * back. */
#pragma once

#include "src/base/buf.h"

#include <poll.h>

enum relay_writing { RELAY_UNDECIDED, RELAY_PLAINLY, RELAY_AT_ONCE, RELAY_IN_PIECES };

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
    size_t quota;   /* of bytes still to take from the source */
    int read_error; /* the errno that ended the source, or 0 */
    int error;      /* the errno of a failed write, after which everything is dropped */
};

struct relay relay_to(int to);
void relay_free(struct relay *relay);

/* Takes over `from` as the source. */
void relay_attach(struct relay *relay, int from);

/* Without a source: writes what it can, and holds the rest. */
void relay_offer(struct relay *relay, const char *data, size_t length);

/* What to wait for; its descriptor is -1 when the relay has nothing left to do. */
struct pollfd relay_watch(const struct relay *relay);

/* Call when that is ready. */
void relay_advance(struct relay *relay);

/* Whether it waits for room in its destination. */
bool relay_stalled(const struct relay *relay);

/* Ends the source after what it holds now, whoever may still write to it. */
void relay_conclude(struct relay *relay);

/* Gives up as though a write had failed with `error`. */
void relay_abandon(struct relay *relay, int error);
