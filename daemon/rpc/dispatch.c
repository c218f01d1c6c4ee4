#include "daemon/rpc/dispatch.h"

#include "daemon/methods/methods.h"
#include "proto/rpc.h"
#include "src/base/json.h"
#include "src/policy/field.h"

#include <string.h>

static const struct {
    const char *name;
    method *handle;
} methods[] = {
    {"exec", method_exec},
    {"write", method_write},
    {"cancel", method_cancel},
    {"$/cancelRequest", method_cancel},
    {"signal", method_signal},
    {"resize", method_resize},
    {"jobs", method_jobs},
    {"approvals", method_approvals},
    {"approve", method_approve},
    {"plan", method_plan},
    {"classify", method_classify},
    {"sandbox.open", method_open},
    {"sandbox.close", method_close},
    {"cache.prune", method_prune},
    {"status", method_status},
    {"shutdown", method_shutdown},
    {"rpc.discover", method_discover},
};

static bool invoke(struct call *call, const struct rpc_call *message, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(methods[i].name, message->method) == 0)
            return methods[i].handle(call, message->params, err);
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
