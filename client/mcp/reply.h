/* Writes MCP messages to the agent: on stdout, one a line. */
#pragma once

#include "src/base/error.h"

#include <jansson.h>

/* Zero it to start. Writes wait for the agent to read, so nothing queues here. */
struct writer {
    bool broken; /* an answer was lost, so the server must end */
};

/* Takes ownership of `message`. NULL stands for one that memory ran out for. */
void writer_send(struct writer *writer, json_t *message);

/* Collects a batch's answers. It is reference-counted, and the last batch_release sends them. */
struct batch {
    struct writer *writer;
    json_t *answers;
    unsigned holds;
};

struct batch *batch_new(struct writer *writer);
void batch_release(struct batch *batch);

/* Where one request's answer goes. */
struct reply {
    struct writer *writer;
    struct batch *batch; /* or NULL */
    json_t *id;
    bool stateless; /* the request named its protocol version, as from 2026-07-28 */
};

/* A copy that outlives the request's message, until reply_release. */
struct reply reply_keep(const struct reply *reply);
void reply_release(struct reply *reply);

/* These take ownership of `result` and `message`. */
void reply_result(const struct reply *reply, json_t *result);
void reply_message(const struct reply *reply, json_t *message);
void reply_error(const struct reply *reply, const struct error *err);

/* The server's name and version. */
json_t *reply_identity(void);
