/* Replaces the secrets that a server echoes by their stand-ins, as its response streams past. */
#pragma once

#include "src/base/buf.h"
#include "src/base/strv.h"
#include "src/net/body.h"

#define ECHO_FRAME_HEAD_MAX 14

/* Zeroed, it replaces nothing. */
struct echo {
    struct strv real, shown; /* pairs of equal length */
    struct buf held;         /* payload that may be the beginning of a secret */

    bool websocket; /* set by the owner: the stream is WebSocket frames */
    uint8_t frame_head[ECHO_FRAME_HEAD_MAX];
    size_t frame_head_length;
    uint64_t frame_remaining;
};

/* `real` is not empty, and `shown` is as long. */
void echo_add(struct echo *echo, const char *real, const char *shown);

/* Replaces in place, in text that is complete. */
void echo_replace(const struct echo *echo, char *data, size_t length);

/* As body_scan, and appends the body's bytes to `out` with secrets replaced. Only an ending that
 * could begin a secret is held back, until the next bytes or the end of the body or frame decide.
 * Chunks are framed afresh, without extensions. */
size_t echo_pass(struct echo *echo, struct body *body, struct span data, struct buf *out);

/* The same without a copy, for `data` that is not empty, which it takes over. False, with nothing
 * done, unless all of that is unframed payload. */
bool echo_take(struct echo *echo, struct body *body, struct buf *data, struct buf *out);

/* Appends what is held, once a body that lasts until the close has ended. */
void echo_finish(struct echo *echo, struct buf *out);

void echo_free(struct echo *echo);
