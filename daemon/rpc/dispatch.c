/* Parses a frame, and calls the method of each request in it. */
#include "daemon/rpc/dispatch.h"

#include "daemon/core/state.h"
#include "daemon/loop/offload.h"
#include "daemon/rpc/call.h"
#include "proto/rpc-writer.h"
#include "proto/rpc.h"
#include "src/base/json.h"
#include "src/policy/field.h"

#include <string.h>

static bool invoke(struct call *call, const struct rpc_call *message, struct error *err)
{
    for (const struct rpc_method *method = call->connection->hooks->methods; method->name; method++)
        if (strcmp(method->name, message->method) == 0)
            return method->handle(call, message->params, err);
    return error_set(err, ERROR_METHOD_NOT_FOUND,
                     "there is no method \"%s\"; rpc.discover lists them",
                     field_show(message->method).text);
}

static void dispatch_message(struct connection *connection, struct batch *batch, json_t *value)
{
    struct rpc_call message;
    struct error err;
    const bool valid = rpc_read_call(value, &message, &err);
    const size_t weighed = batch ? 0 : connection->dispatch.weight;
    struct call call =
        call_begin(connection, batch, message.id, weighed ? weighed : rpc_weigh(value));
    if (!valid || !invoke(&call, &message, &err))
        call_fail(&call, &err);
}

/* Takes over `value`. If that is NULL, `err` says why. */
static void begin(struct connection *connection, json_t *value, size_t weight,
                  const struct error *err)
{
    struct dispatch *dispatch = &connection->dispatch;
    *dispatch = (struct dispatch){.messages = value, .weight = weight};
    if (!value) {
        connection_send(connection, rpc_error(json_null(), err));
    } else if (!connection_is_open(connection) ||
               (json_is_array(value) && !(dispatch->batch = batch_new(connection)))) {
        dispatch_end(dispatch);
        connection_send(connection, NULL);
    }
}

struct parsing {
    struct offload task;
    struct connection *connection;
    struct buf bytes; /* hold `frame` */
    const char *frame;
    size_t length;

    /* Set by the worker. */
    json_t *value;
    size_t weight;
    struct error err;
};

static void parse(struct offload *task)
{
    struct parsing *parsing = CONTAINER_OF(task, struct parsing, task);
    parsing->value = rpc_parse(parsing->frame, parsing->length, &parsing->err);
    parsing->weight = parsing->value ? rpc_weigh(parsing->value) : 0;
    buf_free(&parsing->bytes);
}

static void on_parsed(struct offload *task)
{
    struct parsing *parsing = CONTAINER_OF(task, struct parsing, task);
    struct connection *connection = parsing->connection;
    intake_release(&connection->intake);
    begin(connection, parsing->value, parsing->weight, &parsing->err);
    connection->calls--;
    connection_recheck(connection);
    free(parsing);
    memory_trim_soon();
}

static bool parse_later(struct connection *connection, const char *frame, size_t length)
{
    struct parsing *parsing = malloc(sizeof(*parsing));
    if (!parsing)
        return false;
    *parsing = (struct parsing){.task = {.run = parse, .done = on_parsed},
                                .connection = connection,
                                .frame = frame,
                                .length = length};
    if (!frame_detach(&connection->reader, &parsing->bytes)) {
        free(parsing);
        return false;
    }
    connection->dispatch.parsing = true;
    connection->calls++;
    offload_submit(&parsing->task);
    return true;
}

void dispatch_frame(struct connection *connection, const char *frame, size_t length)
{
    if (connection->intake.state == INTAKE_HELD) {
        if (!parse_later(connection, frame, length))
            connection_send(connection, NULL);
        return;
    }
    struct error err;
    json_t *value = rpc_parse(frame, length, &err);
    begin(connection, value, json_is_array(value) ? rpc_weigh(value) : 0, &err);
    dispatch_next(connection);
}

bool dispatch_next(struct connection *connection)
{
    struct dispatch *dispatch = &connection->dispatch;
    json_t *messages = dispatch->messages;
    if (!messages)
        return false;
    dispatch_message(connection, dispatch->batch,
                     dispatch->batch ? json_array_get(messages, dispatch->next++) : messages);
    if (dispatch->next == json_array_size(messages))
        dispatch_end(dispatch);
    return true;
}

void dispatch_end(struct dispatch *dispatch)
{
    if (dispatch->batch)
        batch_seal(dispatch->batch);
    offload_release(dispatch->messages, dispatch->weight);
    *dispatch = (struct dispatch){0};
}
