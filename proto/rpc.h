/* JSON-RPC 2.0 envelopes. */
#pragma once

#include "proto/frame.h"

#include <jansson.h>

/* Not a method: the error that it gets shows that a daemon of any version is alive. */
#define RPC_PING "$/ping"

#define RPC_DEPTH_MAX 64
#define RPC_BATCH_MAX 1024
#define RPC_VALUES_MAX 200000 /* in one frame, which bounds the parser's time and memory */
#define RPC_ID_MAX 1024       /* bytes in a string id */

/* Parses a frame into one message or a batch of 1 to RPC_BATCH_MAX. Strings may hold NUL, so
 * that the params' checks can name the field. Repeated keys are an error. An integer
 * beyond 64 bits becomes a real, except as an `id`, which is written back digit for digit. */
json_t *rpc_parse(const char *frame, size_t length, struct error *err);

/* Borrowed from the message. */
struct rpc_call {
    json_t *id; /* NULL for a notification */
    const char *method;
    json_t *params; /* an object, an array or NULL */
};

/* On failure `call->id` is what the error must be sent to: the message's id, or JSON null. */
bool rpc_read_call(json_t *message, struct rpc_call *call, struct error *err);

/* These borrow `id` and take ownership of `result` and `params`. NULL means out of memory. */
json_t *rpc_result(json_t *id, json_t *result);
json_t *rpc_error(json_t *id, const struct error *err);
json_t *rpc_notification(const char *method, json_t *params);

/* Appends a message as one frame. */
void rpc_write(struct buf *out, enum framing framing, const json_t *message);

/* Appends an id as JSON text. */
void rpc_write_id(struct buf *out, const json_t *id);

/* Appends a message without framing. */
void rpc_write_value(struct buf *out, const json_t *message);
