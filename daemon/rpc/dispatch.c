/* Parses a frame, and calls the method of each request in it. */
#include "daemon/rpc/dispatch.h"

#include "daemon/rpc/call.h"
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
    struct call call = call_begin(connection, batch, message.id);
    if (!valid || !invoke(&call, &message, &err))
        call_fail(&call, &err);
}

void dispatch_frame(struct connection *connection, const char *frame, size_t length)
{
    struct error err;
    AUTO_JSON json_t *value = rpc_parse(frame, length, &err);
    if (!value) {
        connection_send(connection, rpc_error(json_null(), &err));
        return;
    }
    if (!json_is_array(value)) {
        dispatch_message(connection, NULL, value);
        return;
    }
    struct batch *batch = batch_new(connection);
    if (!batch) {
        connection_send(connection, NULL);
        return;
    }
    connection->dispatch = (struct dispatch){.messages = json_incref(value), .batch = batch};
}

bool dispatch_next(struct connection *connection)
{
    struct dispatch *dispatch = &connection->dispatch;
    if (!dispatch->batch)
        return false;
    dispatch_message(connection, dispatch->batch,
                     json_array_get(dispatch->messages, dispatch->next++));
    if (dispatch->next == json_array_size(dispatch->messages))
        dispatch_end(dispatch);
    return true;
}

void dispatch_end(struct dispatch *dispatch)
{
    if (dispatch->batch)
        batch_seal(dispatch->batch);
    json_decref(dispatch->messages);
    *dispatch = (struct dispatch){0};
}
