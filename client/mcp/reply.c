/* Writes MCP messages to stdout, and gathers the answers to a batch. */
#include "client/mcp/reply.h"

#include "client/ctl/ctl.h"
#include "proto/rpc.h"

void writer_send(struct writer *writer, json_t *message)
{
    AUTO_BUF struct buf line = {0};
    rpc_write(&line, FRAMING_LINES, message);
    json_decref(message);
    writer->broken = writer->broken || ctl_print(&line) != EXIT_SUCCESS;
}

struct batch *batch_new(struct writer *writer)
{
    struct batch *batch = malloc(sizeof(*batch));
    if (batch)
        *batch = (struct batch){.writer = writer, .answers = json_array(), .holds = 1};
    return batch;
}

void batch_release(struct batch *batch)
{
    if (!batch || --batch->holds > 0)
        return;
    if (json_array_size(batch->answers) > 0)
        writer_send(batch->writer, json_incref(batch->answers));
    json_decref(batch->answers);
    free(batch);
}

struct reply reply_keep(const struct reply *reply)
{
    json_incref(reply->id);
    if (reply->batch)
        reply->batch->holds++;
    return *reply;
}

void reply_release(struct reply *reply)
{
    json_decref(reply->id);
    batch_release(reply->batch);
    *reply = (struct reply){0};
}

void reply_message(const struct reply *reply, json_t *message)
{
    if (!reply->batch)
        writer_send(reply->writer, message);
    else if (json_array_append_new(reply->batch->answers, message) != 0)
        writer_send(reply->writer, NULL);
}

json_t *reply_identity(void)
{
    return json_pack("{s:s, s:s}", "name", "sbx", "version", sbx_version());
}

static bool mark_type(json_t *result)
{
    if (!json_object_get(result, "_meta"))
        json_object_set_new(result, "_meta", json_object());
    const char *type = json_object_get(result, "inputRequests") ? "input_required" : "complete";
    return json_object_set_new(result, "resultType", json_string(type)) == 0 &&
           json_object_set_new(json_object_get(result, "_meta"),
                               "io.modelcontextprotocol/serverInfo", reply_identity()) == 0;
}

void reply_result(const struct reply *reply, json_t *result)
{
    if (result && (!reply->stateless || mark_type(result))) {
        reply_message(reply, rpc_result(reply->id, result));
        return;
    }
    json_decref(result);
    struct error err;
    error_no_memory(&err);
    reply_error(reply, &err);
}

void reply_error(const struct reply *reply, const struct error *err)
{
    /* Where JSON-RPC has a null id, MCP has none. */
    json_t *message = rpc_error(reply->id, err);
    if (json_is_null(json_object_get(message, "id")))
        json_object_del(message, "id");
    reply_message(reply, message);
}
