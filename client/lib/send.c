/* Encodes requests to the daemon, and queues them for sending. */
#include "client/lib/client.h"

#include "proto/rpc.h"
#include "src/base/base64.h"
#include "src/base/json.h"
#include "src/os/fd.h"

#include <inttypes.h>
#include <string.h>

#define INVALID error_name(ERROR_INVALID_PARAMS)

static bool has_room(const struct sbx_client *client, const struct buf *frame,
                     struct sbx_error *error)
{
    if (frame->failed)
        return failure_no_memory(error);
    if (frame->length > FRAME_MAX)
        return failure_set(error, error_name(ERROR_LIMIT),
                           "the request is %zu bytes, and the limit is %zu; send large data "
                           "on stdin",
                           frame->length, FRAME_MAX);
    if (sbx_unsent(client) + frame->length > CLIENT_UNSENT_MAX)
        return failure_set(error, error_name(ERROR_LIMIT),
                           "%zu bytes are still unsent; wait for answers before sending more",
                           sbx_unsent(client));
    return true;
}

/* Queues `frame`, whose id is the next one. */
static int64_t submit(struct sbx_client *client, const struct buf *frame, struct pending kind,
                      struct sbx_error *error)
{
    if (!has_room(client, frame, error))
        return -1;
    struct pending *pending = malloc(sizeof(*pending));
    if (!pending || !buf_reserve(&client->unsent, frame->length)) {
        client->unsent.failed = false;
        free(pending);
        failure_no_memory(error);
        return -1;
    }
    if (list_empty(&client->pending))
        liveness_heard(client);
    *pending = kind;
    pending->id = ++client->last_id;
    list_append(&client->pending, &pending->link);
    buf_append(&client->unsent, frame->data, frame->length);
    sbx_flush(client);
    return pending->id;
}

static size_t count_pipes(const json_t *params)
{
    const char *input = json_string_value(json_object_get(params, "stdin"));
    if (!json_is_true(json_object_get(params, "pipes")))
        return 0;
    return input && strcmp(input, "pipe") == 0 ? 3 : 2;
}

static int64_t send_json(struct sbx_client *client, const char *method, json_t *params,
                         struct sbx_error *error)
{
    json_error_t cause;
    AUTO_JSON json_t *message =
        json_pack_ex(&cause, 0, "{s:s, s:I, s:s, s:O*}", "jsonrpc", "2.0", "id",
                     (json_int_t)client->last_id + 1, "method", method, "params", params);
    if (!message) {
        failure_format(error, INVALID, "cannot encode the method's name: %s", cause.text);
        return -1;
    }
    AUTO_BUF struct buf frame = {0};
    rpc_write(&frame, FRAMING_LINES, message);
    const struct pending kind = {.has_exit_status =
                                     strcmp(method, "exec") == 0 || strcmp(method, "wait") == 0,
                                 .pipe_count = count_pipes(params)};
    return submit(client, &frame, kind, error);
}

static json_t *parse_params(const char *text, struct sbx_error *error)
{
    json_error_t cause;
    json_t *params = json_loads(text, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &cause);
    if (!params)
        failure_format(error, INVALID, "the params are not a JSON object or array: %s", cause.text);
    return params;
}

int64_t sbx_send(struct sbx_client *client, const char *method, const char *params,
                 struct sbx_error *error)
{
    AUTO_JSON json_t *parsed = params ? parse_params(params, error) : NULL;
    return params && !parsed ? -1 : send_json(client, method, parsed, error);
}

static bool set_text(json_t *params, const char *key, const char *text, struct sbx_error *error)
{
    return !text || json_object_set_new(params, key, json_string(text)) == 0 ||
           failure_set(error, INVALID, "%s is not valid UTF-8", key);
}

static bool set_argv(json_t *params, const char *const *argv, struct sbx_error *error)
{
    if (!argv)
        return true;
    json_t *words = json_array();
    if (json_object_set_new(params, "command", words) != 0)
        return failure_no_memory(error);
    for (size_t i = 0; argv[i]; i++)
        if (json_array_append_new(words, json_string(argv[i])) != 0)
            return failure_set(error, INVALID, "argv[%zu] is not valid UTF-8", i);
    return true;
}

int64_t sbx_exec(struct sbx_client *client, const char *mode, const char *cwd,
                 const char *const *argv, const char *options, struct sbx_error *error)
{
    AUTO_JSON json_t *params = parse_params(options ? options : "{}", error);
    if (params && !json_is_object(params))
        failure_format(error, INVALID, "the options must be a JSON object");
    if (!json_is_object(params) || !set_text(params, "mode", mode, error) ||
        !set_text(params, "cwd", cwd, error) || !set_argv(params, argv, error))
        return -1;
    return send_json(client, "exec", params, error);
}

int64_t sbx_write(struct sbx_client *client, int64_t exec, const void *data, size_t length,
                  bool last, struct sbx_error *error)
{
    if (length > CLIENT_WRITE_MAX) {
        failure_format(error, error_name(ERROR_LIMIT),
                       "one write takes at most %zu bytes; send the data in parts",
                       CLIENT_WRITE_MAX);
        return -1;
    }
    AUTO_BUF struct buf frame = {0};
    buf_printf(&frame,
               "{\"jsonrpc\":\"2.0\",\"id\":%" PRId64 ",\"method\":\"write\",\"params\":{"
               "\"id\":%" PRId64 ",\"close\":%s,\"encoding\":\"base64\",\"data\":\"",
               client->last_id + 1, exec, last ? "true" : "false");
    if (length > 0)
        base64_encode(&frame, data, length);
    buf_puts(&frame, "\"}}\n");
    return submit(client, &frame, (struct pending){0}, error);
}

int64_t sbx_cancel(struct sbx_client *client, int64_t exec, struct sbx_error *error)
{
    AUTO_JSON json_t *params = json_pack("{s:I}", "id", (json_int_t)exec);
    if (params)
        return send_json(client, "cancel", params, error);
    failure_no_memory(error);
    return -1;
}

char *sbx_call(struct sbx_client *client, const char *method, const char *params,
               struct sbx_error *error)
{
    if (!list_empty(&client->pending)) {
        failure_format(error, error_name(ERROR_INVALID_REQUEST),
                       "another request is unanswered; use sbx_send and sbx_next");
        return NULL;
    }
    if (sbx_send(client, method, params, error) < 0)
        return NULL;
    for (const struct sbx_event *event = NULL; sbx_next(client, -1, &event, error) >= 0;) {
        if (event && event->kind == SBX_EVENT_RESULT) {
            char *result = client->event_json;
            client->event_json = NULL;
            return result;
        }
        if (event && event->kind == SBX_EVENT_ERROR) {
            failure_format(error, event->error->code, "%s", event->error->message);
            break;
        }
        for (size_t i = 0; i < COUNT_OF(client->event.pipes); i++)
            fd_close(&client->event.pipes[i]);
    }
    return NULL;
}
