/* Parses JSON-RPC requests, and builds results, errors and notifications. */
#include "proto/rpc.h"

#include "proto/rpc-scan.h"
#include "proto/rpc-writer.h"
#include "src/base/json.h"

#include <stdint.h>
#include <string.h>

#define LOAD_FLAGS (JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL)

static void explain(const json_error_t *fault, struct error *err)
{
    if (json_error_code(fault) == json_error_out_of_memory || !fault->text[0]) {
        error_no_memory(err);
        return;
    }
    AUTO_BUF struct buf cause = {0};
    text_escape(&cause, fault->text);
    error_format(err, ERROR_PARSE,
                 "invalid JSON at byte %d: %s; send one JSON-RPC message or batch in each frame",
                 fault->position, buf_text(&cause));
}

static json_t *load(const char *frame, size_t length, struct error *err)
{
    json_error_t fault = {0};
    json_t *value = json_loadb(length ? frame : "", length, LOAD_FLAGS, &fault);
    if (!value && json_error_code(&fault) == json_error_numeric_overflow) {
        AUTO_BUF struct buf widened = {0};
        rpc_scan_widen(&widened, frame, length);
        if (!widened.failed)
            value = json_loadb(buf_text(&widened), widened.length, LOAD_FLAGS, &fault);
    }
    if (!value)
        explain(&fault, err);
    return value;
}

static bool check_batch(size_t calls, struct error *err)
{
    if (calls == 0)
        return error_set(err, ERROR_INVALID_REQUEST, "the batch is empty; put a call in it");
    if (calls > RPC_BATCH_MAX)
        return error_set(err, ERROR_LIMIT,
                         "the batch has %zu calls, over the limit of %d; split it", calls,
                         RPC_BATCH_MAX);
    return true;
}

json_t *rpc_parse(const char *frame, size_t length, struct error *err)
{
    if (length && !rpc_scan_limits(frame, length, err))
        return NULL;
    AUTO_JSON json_t *value = load(frame, length, err);
    if (json_is_array(value) && !check_batch(json_array_size(value), err))
        return NULL;
    return json_incref(value);
}

/* The string, unless it is something else or holds a NUL. */
static const char *plain_string(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

bool rpc_read_call(json_t *message, struct rpc_call *call, struct error *err)
{
    *call = (struct rpc_call){.id = json_null()};
    if (!json_is_object(message))
        return error_set(err, ERROR_INVALID_REQUEST,
                         "a request must be an object with `jsonrpc`, `method` and `params`");

    json_t *id = json_object_get(message, "id");
    if (id && !json_is_string(id) && !json_is_number(id) && !json_is_null(id))
        return error_set(err, ERROR_INVALID_REQUEST, "`id` must be a string or a number");
    if (id)
        call->id = id;
    if (json_string_length(id) > RPC_ID_MAX)
        return error_set(err, ERROR_LIMIT, "`id` is over the limit of %d bytes; use a shorter one",
                         RPC_ID_MAX);

    const char *version = plain_string(json_object_get(message, "jsonrpc"));
    if (!version || strcmp(version, "2.0") != 0)
        return error_set(err, ERROR_INVALID_REQUEST, "`jsonrpc` must be the string \"2.0\"");
    const char *method = plain_string(json_object_get(message, "method"));
    if (!method)
        return error_set(err, ERROR_INVALID_REQUEST, "`method` must be a string without NUL");

    /* Some libraries send null where they mean to leave `params` out. */
    json_t *params = json_object_get(message, "params");
    if (json_is_null(params))
        params = NULL;
    if (params && !json_is_object(params) && !json_is_array(params))
        return error_set(err, ERROR_INVALID_REQUEST, "`params` must be an object or an array");

    *call = (struct rpc_call){.id = id, .method = method, .params = params};
    return true;
}

/* Takes ownership of `body`. */
static json_t *envelope(const char *key, json_t *value, const char *body_key, json_t *body)
{
    AUTO_JSON json_t *owned = body;
    return json_pack("{s:s, s:O, s:O}", "jsonrpc", "2.0", key, value, body_key, owned);
}

json_t *rpc_result(json_t *id, json_t *result)
{
    return envelope("id", id ? id : json_null(), "result", result);
}

json_t *rpc_error(json_t *id, const struct error *err)
{
    AUTO_JSON json_t *message = json_text(err->text);
    return envelope("id", id ? id : json_null(), "error",
                    json_pack("{s:i, s:O, s:{s:s, s:o*, s:o*}}", "code", error_number(err->code),
                              "message", message, "data", "code", error_name(err->code), "outdated",
                              err->outdated ? json_true() : NULL, "stopping",
                              err->stopping ? json_true() : NULL));
}

json_t *rpc_notification(const char *method, json_t *params)
{
    AUTO_JSON json_t *name = json_string(method);
    return envelope("method", name, "params", params);
}

void rpc_write_value(struct buf *out, const json_t *message)
{
    struct rpc_writer writer = {.message = (json_t *)message};
    out->failed |= !message;
    rpc_writer_next(&writer, out, SIZE_MAX / 2);
}

void rpc_write(struct buf *out, enum framing framing, const json_t *message)
{
    const size_t begun = frame_begin(out, framing);
    rpc_write_value(out, message);
    frame_end(out, framing, begun);
}

void rpc_write_id(struct buf *out, const json_t *id)
{
    AUTO_BUF struct buf text = {0};
    rpc_write_whole(&text, id);
    out->failed |= text.failed;
    rpc_scan_put_id(out, buf_text(&text));
}
