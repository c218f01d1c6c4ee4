/* Writes a message a piece at a time, so that a large one neither takes long nor exists as text all
 * at once. */
#pragma once

#include "src/base/buf.h"

#include <jansson.h>

#define RPC_WRITER_DEPTH 16 /* deeper values are written whole */

/* A value that has been begun. */
struct rpc_writer_level {
    json_t *value;
    size_t done;  /* members or elements, or bytes of a string */
    void *member; /* the next one of an object */
};

/* Set `message`, which is borrowed and must not change, and zero the rest. */
struct rpc_writer {
    json_t *message;
    struct rpc_writer_level levels[RPC_WRITER_DEPTH];
    size_t depth;
};

/* Appends about `size` more bytes, without framing. Returns whether the message is complete. */
bool rpc_writer_next(struct rpc_writer *writer, struct buf *out, size_t size);

/* Appends `value` at once, as jansson writes it. */
void rpc_write_whole(struct buf *out, const json_t *value);

/* About how many bytes of memory `value` takes. */
size_t rpc_weigh(json_t *value);
