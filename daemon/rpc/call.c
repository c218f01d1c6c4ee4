/* Answers calls, singly or as a batch. */
#include "daemon/rpc/call.h"

#include "proto/rpc-writer.h"
#include "proto/rpc.h"
#include "src/base/json.h"

struct batch {
    struct connection *connection;
    size_t holds;
    json_t *answers; /* NULL once memory has run out */
    size_t weight;
};

struct batch *batch_new(struct connection *connection)
{
    struct batch *batch = malloc(sizeof(*batch));
    if (batch)
        *batch = (struct batch){.connection = connection, .holds = 1, .answers = json_array()};
    return batch;
}

void batch_seal(struct batch *batch)
{
    struct connection *connection = batch->connection;
    if (--batch->holds > 0)
        return;
    connection->batched -= batch->weight;
    if (!batch->answers || json_array_size(batch->answers) > 0)
        connection_send(connection, batch->answers);
    else
        json_decref(batch->answers);
    free(batch);
}

/* Takes over `answer`. */
static void add_to_batch(const struct call *call, json_t *answer)
{
    struct batch *batch = call->batch;
    size_t weight = rpc_weigh(answer);
    if (call->connection->batched + weight > CONNECTION_BATCHED_MAX) {
        struct error err;
        error_format(
            &err, ERROR_LIMIT,
            "the call was carried out, but unfinished batches' answers exceed %zu MiB; send large "
            "calls one by one",
            CONNECTION_BATCHED_MAX / MIB);
        json_decref(answer);
        answer = rpc_error(call->id, &err);
        weight = rpc_weigh(answer);
    }
    batch->weight += weight;
    call->connection->batched += weight;
    if (json_array_append_new(batch->answers, answer) != 0) {
        json_decref(batch->answers);
        batch->answers = NULL;
    }
}

struct call call_begin(struct connection *connection, struct batch *batch, json_t *id,
                       size_t weight)
{
    connection->calls++;
    connection->requested += weight;
    if (batch)
        batch->holds++;
    return (struct call){connection, batch, json_incref(id), weight};
}

void call_discharge(struct call *call)
{
    call->connection->requested -= call->weight;
    call->weight = 0;
}

/* Takes over `answer`, which is NULL for a notification. */
static void end(struct call *call, json_t *answer)
{
    if (call->id && call->batch)
        add_to_batch(call, answer);
    else if (call->id)
        connection_send(call->connection, answer);
    if (call->batch)
        batch_seal(call->batch);
    json_decref(call->id);
    call_discharge(call);
    call->connection->calls--;
    connection_recheck(call->connection);
    *call = (struct call){0};
}

bool call_reply(struct call *call, json_t *result)
{
    struct error err;
    if (!result) {
        error_no_memory(&err);
        call_fail(call, &err);
    } else if (call->id) {
        end(call, rpc_result(call->id, result));
    } else {
        json_decref(result);
        end(call, NULL);
    }
    return true;
}

/* Messages quote paths and names, and clients print them. */
void call_fail(struct call *call, const struct error *err)
{
    AUTO_BUF struct buf text = {0};
    struct error shown;
    text_escape(&text, err->text);
    error_format(&shown, err->code, "%s", buf_text(&text));
    shown.outdated = err->outdated;
    shown.stopping = err->stopping;
    end(call, call->id ? rpc_error(call->id, &shown) : NULL);
}

void call_notify(const struct call *call, const char *method, json_t *params)
{
    AUTO_JSON json_t *rest = params;
    if (!call->id || !connection_is_open(call->connection))
        return;
    json_t *all = json_pack("{s:O}", "id", call->id);
    json_object_update(all, rest);
    connection_send(call->connection, rpc_notification(method, all));
}
