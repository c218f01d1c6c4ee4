/* Keeps the tool calls that wait for their answers, and reports their progress. */
#include "client/mcp/calls.h"

#include "client/lib/clock.h"
#include "client/mcp/report.h"
#include "proto/rpc.h"

#include <stdarg.h>
#include <stdio.h>

/* Progress is reported at most this often. A silent command gets a heartbeat, since agents give up
 * on a call that shows no progress. */
#define PROGRESS_INTERVAL_MS 250
#define HEARTBEAT_MS 5000

struct call *call_new(struct server *server, const struct reply *reply, json_t *params,
                      bool can_ask)
{
    struct call *call = malloc(sizeof(*call));
    if (!call) {
        reply_result(reply, NULL);
        return NULL;
    }
    *call = (struct call){.server = server,
                          .reply = reply_keep(reply),
                          .params = json_incref(params),
                          .arguments = json_object_get(params, "arguments"),
                          .can_ask = can_ask,
                          .reported_ms = clock_now_ms()};
    buf_puts(&call->progress, "working");
    list_append(&server->calls, &call->link);
    if (++server->call_count <= CALLS_MAX)
        return call;
    call_refuse(call, ERROR_LIMIT, "%d calls are running, which is the limit; wait for one to end",
                CALLS_MAX);
    return NULL;
}

void call_free(struct call *call)
{
    connection_forget(&call->server->connection, call);
    list_remove(&call->link);
    call->server->call_count--;
    reply_release(&call->reply);
    json_decref(call->params);
    json_decref(call->checkpoint);
    buf_free(&call->page);
    buf_free(&call->omitted);
    buf_free(&call->progress);
    free(call);
}

void call_finish(struct call *call, json_t *result)
{
    reply_result(&call->reply, result);
    call_free(call);
}

void call_fail(struct call *call, const struct sbx_error *error)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s: %s", error->code, error->message);
    call_finish(call, report_text(&text, true));
}

void call_refuse(struct call *call, enum error_code code, const char *format, ...)
{
    struct sbx_error error;
    va_list values;
    va_start(values, format);
    vsnprintf(error.message, sizeof(error.message), format, values);
    va_end(values);
    snprintf(error.code, sizeof(error.code), "%s", error_name(code));
    call_fail(call, &error);
}

void call_send(struct call *call, const char *method, json_t *params, event_handler *handle)
{
    struct sbx_error error;
    if (connection_send(&call->server->connection, method, params, handle, call, &error) < 0)
        call_fail(call, &error);
}

void call_set_progress(struct call *call, const char *text)
{
    buf_truncate(&call->progress, 0);
    buf_puts(&call->progress, text);
    call->progress_changed = true;
}

/* Returns the time of the next report. */
static int64_t report_progress(struct call *call)
{
    json_t *token = json_object_get(json_object_get(call->params, "_meta"), "progressToken");
    if (!json_is_string(token) && !json_is_number(token))
        return NEVER;
    const int64_t due_ms =
        call->reported_ms + (call->progress_changed ? PROGRESS_INTERVAL_MS : HEARTBEAT_MS);
    if (clock_now_ms() < due_ms)
        return due_ms;
    call->reported_ms = clock_now_ms();
    call->progress_changed = false;
    json_t *params = json_pack("{s:O, s:I, s:s}", "progressToken", token, "progress",
                               ++call->reports, "message", buf_text(&call->progress));
    if (params)
        writer_send(call->reply.writer, rpc_notification("notifications/progress", params));
    return call->reported_ms + HEARTBEAT_MS;
}

int calls_advance(struct server *server, int64_t deadline_ms)
{
    LIST_EACH (call, &server->calls, struct call, link) {
        const int64_t due_ms = report_progress(call);
        if (due_ms < deadline_ms)
            deadline_ms = due_ms;
    }
    if (deadline_ms == NEVER)
        return -1;
    const int64_t latest_ms = clock_now_ms() + HEARTBEAT_MS; /* so that it fits an int */
    return clock_until(deadline_ms < latest_ms ? deadline_ms : latest_ms);
}
