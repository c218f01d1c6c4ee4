/* Decodes frames from the daemon into struct sbx_event. */
#include "client/lib/client.h"

#include "proto/output.h"
#include "src/base/base64.h"

#include <signal.h>
#include <string.h>

enum { EXIT_TIMED_OUT = 124, EXIT_SIGNAL_BASE = 128 };

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool not_understood(struct sbx_error *error, const char *what)
{
    return failure_set(error, FAILURE_CONNECTION,
                       "the daemon sent %s; check that the socket is sbxd's", what);
}

static struct pending *find_pending(const struct sbx_client *client, int64_t id)
{
    LIST_EACH (pending, &client->pending, struct pending, link)
        if (pending->id == id)
            return pending;
    return NULL;
}

static int exit_status_of(const json_t *result)
{
    const char *status = text_at(result, "status");
    const int signal = (int)json_integer_value(json_object_get(result, "signal"));
    const int code = (int)json_integer_value(json_object_get(result, "exit_code"));
    if (!*status || strcmp(status, "running") == 0)
        return -1;
    if (strcmp(status, "timed_out") == 0)
        return EXIT_TIMED_OUT;
    if (signal != 0)
        return EXIT_SIGNAL_BASE + signal;
    return code != 0 || strcmp(status, "exited") == 0 ? code : EXIT_SIGNAL_BASE + SIGTERM;
}

static bool set_body(struct sbx_client *client, const json_t *body, struct sbx_error *error)
{
    client->event.job = json_string_value(json_object_get(body, "job"));
    client->event_json = json_dumps(body ? body : json_null(), JSON_COMPACT | JSON_ENCODE_ANY);
    client->event.json = client->event_json;
    return client->event_json || failure_no_memory(error);
}

static bool set_output(struct sbx_client *client, int64_t id, bool is_stderr,
                       struct sbx_error *error)
{
    client->event.kind = is_stderr ? SBX_EVENT_STDERR : SBX_EVENT_STDOUT;
    client->event.id = id;
    client->event.data = buf_text(&client->event_data);
    client->event.length = client->event_data.length;
    return !client->event_data.failed || failure_no_memory(error);
}

static bool decode_output(struct sbx_client *client, const json_t *params, struct sbx_error *error)
{
    const char *data = text_at(params, "data");
    const size_t length = json_string_length(json_object_get(params, "data"));
    if (strcmp(text_at(params, "encoding"), "base64") != 0)
        buf_append(&client->event_data, data, length);
    else if (!base64_decode(&client->event_data, data, length))
        return not_understood(error, "output that is not base64");
    return set_output(client, client->event.id, strcmp(text_at(params, "stream"), "stderr") == 0,
                      error);
}

/* Descriptors arrive in the order of their frames, and no later than them. */
static bool take_pipes(struct sbx_client *client, struct sbx_error *error)
{
    const struct pending *pending = find_pending(client, client->event.id);
    const size_t count = pending ? pending->pipe_count : 0;
    if (client->passed_count < count)
        return not_understood(error, "no pipes for a command that asked for them");
    memcpy(client->event.pipes, client->passed, count * sizeof(int));
    client->passed_count -= count;
    memmove(client->passed, client->passed + count, client->passed_count * sizeof(int));
    return true;
}

static bool decode_notification(struct sbx_client *client, const json_t *message,
                                struct sbx_error *error)
{
    const char *method = text_at(message, "method");
    const json_t *params = json_object_get(message, "params");
    struct sbx_event *event = &client->event;
    event->id = json_integer_value(json_object_get(params, "id"));
    if (strcmp(method, "output") == 0)
        return decode_output(client, params, error);
    event->kind = strcmp(method, "started") == 0    ? SBX_EVENT_STARTED
                  : strcmp(method, "approval") == 0 ? SBX_EVENT_APPROVAL
                  : strcmp(method, "input") == 0    ? SBX_EVENT_INPUT
                                                    : SBX_EVENT_OTHER;
    return set_body(client, params, error) &&
           (event->kind != SBX_EVENT_STARTED || take_pipes(client, error));
}

static bool decode_answer(struct sbx_client *client, const json_t *message, struct sbx_error *error)
{
    const json_t *result = json_object_get(message, "result");
    const json_t *failure = json_object_get(message, "error");
    struct sbx_event *event = &client->event;
    event->id = json_integer_value(json_object_get(message, "id"));
    if (event->id == LIVENESS_PING_ID)
        return true;
    struct pending *pending = find_pending(client, event->id);
    if (failure) {
        const json_t *data = json_object_get(failure, "data");
        const char *code = text_at(data, "code");
        if (json_is_true(json_object_get(data, "stopping")))
            client->delivery = DELIVERY_REFUSED;
        /* An error without an id, such as "too many connections", is about the connection. */
        failure_format(pending ? &client->event_error : error,
                       *code ? code : error_name(ERROR_NONE), "%s", text_at(failure, "message"));
        if (!pending)
            return false;
        event->kind = SBX_EVENT_ERROR;
        event->error = &client->event_error;
    } else if (!result || !pending) {
        return not_understood(error, "a message that answers no request");
    } else if (pending->has_exit_status) {
        event->exit_status = exit_status_of(result);
    }
    list_remove(&pending->link);
    free(pending);
    return set_body(client, failure ? failure : result, error);
}

bool event_decode(struct sbx_client *client, const char *frame, size_t length,
                  struct sbx_error *error)
{
    long long id = 0;
    enum stream stream = STREAM_STDOUT;
    if (output_read(frame, length, &id, &stream, &client->event_data))
        return set_output(client, id, stream == STREAM_STDERR, error);
    client->event_message = json_loadb(frame, length, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(client->event_message))
        return not_understood(error, "something other than a JSON object");
    if (json_object_get(client->event_message, "method"))
        return decode_notification(client, client->event_message, error);
    return decode_answer(client, client->event_message, error);
}

void event_clear(struct sbx_client *client)
{
    json_decref(client->event_message);
    free(client->event_json);
    client->event_message = NULL;
    client->event_json = NULL;
    buf_truncate(&client->event_data, 0);
    client->event =
        (struct sbx_event){.kind = SBX_EVENT_RESULT, .pipes = {-1, -1, -1}, .exit_status = -1};
}
