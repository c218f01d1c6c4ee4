/* Runs each MCP tool call as an `exec`, and reports its progress and result. */
#include "client/mcp/calls.h"

#include "client/ctl/ctl.h"
#include "client/ctl/diagnosis.h"
#include "client/ctl/show.h"
#include "client/lib/clock.h"
#include "client/lib/failure.h"
#include "client/mcp/report.h"
#include "proto/rpc.h"
#include "src/os/dirs.h"

#include <string.h>

/* Progress is reported at most this often. A silent command gets a heartbeat, since agents give up
 * on a call that shows no progress. */
#define PROGRESS_INTERVAL_MS 250
#define HEARTBEAT_MS 5000

/* So that a flood of output does not keep a cancellation waiting. */
#define EVENTS_PER_POLL 64

struct call {
    struct link link;
    struct reply reply;
    int64_t exec;   /* the id of its `exec`, and then of its `diagnose` */
    json_t *params; /* of the `exec` */
    json_t *result; /* of the `exec`, once it has ended */
    struct capture streams[2];

    json_t *token;
    struct buf progress_text; /* the last line of output, or what the call waits for */
    bool progress_changed;
    json_int_t reports;
    int64_t reported_ms;
};

static void call_free(struct calls *calls, struct call *call)
{
    list_remove(&call->link);
    calls->count--;
    reply_release(&call->reply);
    capture_free(&call->streams[STREAM_STDOUT]);
    capture_free(&call->streams[STREAM_STDERR]);
    json_decref(call->token);
    json_decref(call->params);
    json_decref(call->result);
    buf_free(&call->progress_text);
    free(call);
}

static void call_finish(struct calls *calls, struct call *call, json_t *report)
{
    reply_result(&call->reply, report);
    call_free(calls, call);
}

/* Without a `cause` the calls get no answer. */
static void disconnect(struct calls *calls, const struct sbx_error *cause)
{
    sbx_close(calls->client);
    json_decref(calls->shared);
    calls->client = NULL;
    calls->shared = NULL;
    LIST_EACH (call, &calls->running, struct call, link) {
        if (cause)
            reply_result(&call->reply, report_failure(cause->code, cause->message));
        call_free(calls, call);
    }
}

/* The workspace was resolved at launch. Only the daemon knows whether a command may have planted a
 * symlink on the way, so it is asked once about the path as it was named. */
static bool check_workspace(struct calls *calls, struct sbx_error *error)
{
    const struct shell *shell = calls->shell;
    if (!shell->given || calls->checked)
        return true;
    const char *pinned = ctl_text(shell->sandbox, "workspace");
    AUTO_JSON json_t *params =
        json_pack("{s:s, s:O, s:s}", "mode", ctl_text(shell->sandbox, "mode"), "cwd", shell->given,
                  "command", "true");
    AUTO_JSON json_t *plan = params ? ctl_call(calls->client, "plan", params, error) : NULL;
    size_t i = 0;
    const json_t *path = NULL;
    json_array_foreach (json_object_get(plan, "paths"), i, path)
        calls->checked |= strcmp(ctl_text(path, "rule"), "workspace") == 0 &&
                          strcmp(ctl_text(path, "path"), pinned) == 0;
    if (!params)
        failure_no_memory(error);
    else if (plan && !calls->checked)
        failure_format(error, error_name(ERROR_POLICY_DENIED),
                       "%s no longer leads to %s; restart `sbxctl mcp`",
                       json_string_value(shell->given), pinned);
    return calls->checked;
}

static bool connect_once(struct calls *calls, struct sbx_error *error)
{
    if (calls->client)
        return true;
    calls->client = ctl_connect(calls->args, true, error);
    if (calls->client && !check_workspace(calls, error))
        disconnect(calls, NULL);
    if (calls->client && calls->shell->persistent) {
        calls->shared = ctl_call(calls->client, "sandbox.open", calls->shell->sandbox, error);
        if (!calls->shared)
            disconnect(calls, NULL);
    }
    return calls->client != NULL;
}

/* Returns the request's id, or -1. The caller releases `*sent`. */
static int64_t send_exec(struct calls *calls, json_t *arguments, json_t **sent,
                         struct sbx_error *error)
{
    struct error err;
    json_t *params = *sent = shell_read_call(calls->shell, arguments, &err);
    if (!params)
        failure_format(error, error_name(err.code), "%s", err.text);
    else if (calls->count >= CALLS_MAX)
        failure_format(error, error_name(ERROR_LIMIT),
                       "%d calls are running, which is the limit; wait for one to end", CALLS_MAX);
    else if (!connect_once(calls, error))
        return -1;
    else if (json_object_update_missing(params,
                                        calls->shared ? calls->shared : calls->shell->sandbox) != 0)
        failure_no_memory(error);
    else
        return ctl_send(calls->client, "exec", params, error);
    return -1;
}

void calls_start(struct calls *calls, const struct reply *reply, json_t *arguments, json_t *token)
{
    struct sbx_error error;
    struct call *call = malloc(sizeof(*call));
    AUTO_JSON json_t *params = NULL;
    const int64_t exec = call ? send_exec(calls, arguments, &params, &error) : -1;
    if (exec < 0) {
        reply_result(reply, call ? report_failure(error.code, error.message) : NULL);
        free(call);
        return;
    }
    const struct capture stream = {.limit = calls->shell->max_output};
    *call = (struct call){.reply = reply_keep(reply),
                          .exec = exec,
                          .params = json_incref(params),
                          .streams = {stream, stream},
                          .token = json_incref(token),
                          .reported_ms = clock_now_ms()};
    buf_puts(&call->progress_text, "waiting to start");
    list_append(&calls->running, &call->link);
    calls->count++;
}

void calls_cancel(struct calls *calls, const json_t *id)
{
    struct sbx_error error;
    bool sent = true;
    LIST_EACH (call, &calls->running, struct call, link) {
        if (json_equal(call->reply.id, id)) {
            sent = sent && sbx_cancel(calls->client, call->exec, &error) > 0;
            call_free(calls, call);
        }
    }
    /* If `cancel` could not be sent, disconnecting ends the command too. */
    if (!sent)
        disconnect(calls, &error);
}

/* An agent often starts this server without XDG_RUNTIME_DIR, so the socket is spelt out. */
static void announce_approval(const struct calls *calls, struct call *call, const char *job)
{
    AUTO_FREE char *socket = dirs_socket(args_value(calls->args, "socket"));
    buf_truncate(&call->progress_text, 0);
    buf_puts(&call->progress_text, "waiting for the user to run: sbxctl approve ");
    if (socket) {
        buf_puts(&call->progress_text, "--socket ");
        show_word(&call->progress_text, socket);
        buf_putc(&call->progress_text, ' ');
    }
    show_word(&call->progress_text, job ? job : "");
    ctl_say("%s", buf_text(&call->progress_text));
}

static void finish_with(struct calls *calls, struct call *call, json_t *diagnosis)
{
    call_finish(calls, call,
                call->result
                    ? report_result(call->result, diagnosis, call->streams, calls->shell->sandbox)
                    : NULL);
}

/* Takes the result of the `exec`, or of the `diagnose` that may follow it. */
static void on_result(struct calls *calls, struct call *call, const char *json)
{
    AUTO_JSON json_t *answer = json_loads(json, JSON_ALLOW_NUL, NULL);
    if (call->result || !answer) {
        finish_with(calls, call, answer);
        return;
    }
    call->result = json_incref(answer);
    AUTO_JSON json_t *params =
        diagnosis_params(call->params, answer, call->streams, DIAGNOSE_ANY_END);
    call->exec = params ? ctl_send(calls->client, "diagnose", params, NULL) : -1;
    if (call->exec < 0)
        finish_with(calls, call, NULL);
}

/* Whether the daemon keeps the sandbox open, but will run nothing more in it. */
static bool is_outdated(const char *json)
{
    AUTO_JSON json_t *error = json_loads(json, 0, NULL);
    return json_is_true(json_object_get(json_object_get(error, "data"), "outdated"));
}

static void fail_call(struct calls *calls, struct call *call, const struct sbx_event *event)
{
    const struct sbx_error *cause = event->error;
    const bool gone = strcmp(cause->code, error_name(ERROR_NOT_FOUND)) == 0;
    if (!calls->shared || !(gone || is_outdated(event->json))) {
        call_finish(calls, call, report_failure(cause->code, cause->message));
        return;
    }
    struct sbx_error error;
    failure_format(&error, cause->code,
                   "the shared sandbox was closed, with its /tmp and background processes%s; call "
                   "again to get a new one",
                   gone ? "" : ", because the policy, the workspace or a granted path has changed");
    /* Disconnecting closes the outdated sandbox. */
    disconnect(calls, &error);
}

static void on_event(struct calls *calls, struct call *call, const struct sbx_event *event)
{
    switch (event->kind) {
    case SBX_EVENT_RESULT:
        on_result(calls, call, event->json);
        return;
    case SBX_EVENT_ERROR:
        if (call->result)
            finish_with(calls, call, NULL);
        else
            fail_call(calls, call, event);
        return;
    case SBX_EVENT_APPROVAL:
        announce_approval(calls, call, event->job);
        break;
    case SBX_EVENT_STARTED:
        buf_truncate(&call->progress_text, 0);
        buf_puts(&call->progress_text, "running");
        break;
    case SBX_EVENT_STDOUT:
    case SBX_EVENT_STDERR:
        capture_add(&call->streams[event->kind == SBX_EVENT_STDOUT ? STREAM_STDOUT : STREAM_STDERR],
                    event->data, event->length);
        report_last_line(&call->progress_text, event->data, event->length);
        break;
    default:
        return;
    }
    call->progress_changed = true;
}

static struct call *find_call(const struct calls *calls, int64_t exec)
{
    LIST_EACH (call, &calls->running, struct call, link)
        if (call->exec == exec)
            return call;
    return NULL;
}

/* False when more may be waiting. */
static bool drain_events(struct calls *calls)
{
    for (int turn = 0; turn < EVENTS_PER_POLL; turn++) {
        const struct sbx_event *event;
        struct sbx_error error;
        const int got = calls->client ? sbx_next(calls->client, 0, &event, &error) : 0;
        if (got < 0)
            disconnect(calls, &error);
        if (got <= 0)
            return true;
        struct call *call = find_call(calls, event->id);
        if (call)
            on_event(calls, call, event);
    }
    return false;
}

/* Returns the time until the next report. */
static int report_progress(struct call *call)
{
    const int wait = clock_until(call->reported_ms +
                                 (call->progress_changed ? PROGRESS_INTERVAL_MS : HEARTBEAT_MS));
    if (wait > 0)
        return wait;
    call->reported_ms = clock_now_ms();
    call->progress_changed = false;
    json_t *params = json_pack("{s:O, s:I, s:s}", "progressToken", call->token, "progress",
                               ++call->reports, "message", buf_text(&call->progress_text));
    if (params)
        writer_send(call->reply.writer, rpc_notification("notifications/progress", params));
    return HEARTBEAT_MS;
}

int calls_advance(struct calls *calls, struct pollfd *watch)
{
    int timeout = drain_events(calls) ? -1 : 0;
    LIST_EACH (call, &calls->running, struct call, link) {
        const int wait = call->token ? report_progress(call) : timeout;
        if (timeout < 0 || wait < timeout)
            timeout = wait;
    }
    *watch = (struct pollfd){.fd = -1};
    if (calls->client)
        *watch = (struct pollfd){sbx_fd(calls->client),
                                 sbx_unsent(calls->client) ? POLLIN | POLLOUT : POLLIN, 0};
    return timeout;
}

void calls_free(struct calls *calls)
{
    disconnect(calls, NULL);
}
