/* The server's state, and the tool calls that wait for their answers. */
#pragma once

#include "client/mcp/connection.h"
#include "client/mcp/reply.h"
#include "src/base/buf.h"

#define CALLS_MAX 256
#define NEVER INT64_MAX /* as a time on the monotonic clock */

struct server {
    const struct shell *shell;
    struct writer writer;
    struct connection connection;
    bool can_ask; /* `initialize` said that the client takes elicitation */

    struct link calls;
    size_t call_count;

    struct link jobs; /* oldest first */
    json_int_t last_handle;
    json_t *refused;     /* the grants that the user said no to */
    json_t *checkpoints; /* by id, those that this server's commands made */
};

struct call {
    struct link link;
    struct server *server;
    struct reply reply;
    json_t *params;    /* of `tools/call` */
    json_t *arguments; /* borrowed from those; may be NULL */
    bool can_ask;      /* the user, through elicitation */

    struct job *job; /* that it waits for, or NULL */

    /* For a call that reads a patch. */
    json_t *checkpoint;
    json_int_t skipped;
    struct buf page;
    struct buf omitted;

    struct buf progress; /* the last line of output, or what the call waits for */
    bool progress_changed;
    json_int_t reports;
    int64_t reported_ms;
};

/* NULL, with the request answered, when there are too many. */
struct call *call_new(struct server *server, const struct reply *reply, json_t *params,
                      bool can_ask);

/* These answer the call and free it. call_finish takes ownership of `result`. */
void call_finish(struct call *call, json_t *result);
void call_fail(struct call *call, const struct sbx_error *error);
void call_refuse(struct call *call, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
void call_free(struct call *call);

/* connection_send with the call as the owner. If that fails, so does the call. */
void call_send(struct call *call, const char *method, json_t *params, event_handler *handle);

void call_set_progress(struct call *call, const char *text);

/* Sends the progress that is due. Returns a timeout for poll() that ends when more is, or at
 * `deadline_ms`. */
int calls_advance(struct server *server, int64_t deadline_ms);
