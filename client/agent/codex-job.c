/* Runs one job for the Codex relay, and words its denials for the model. */
#include "client/agent/codex-relay.h"
#include "client/agent/state.h"
#include "client/ctl/ctl.h"
#include "client/ctl/diagnosis.h"
#include "client/ctl/hints.h"
#include "client/lib/connect.h"
#include "client/lib/failure.h"

#include <string.h>

bool codex_job_start(struct codex_relay *relay, struct codex_job *job, json_t *params,
                     struct sbx_error *error)
{
    AUTO_JSON json_t *exec = json_deep_copy(relay->base);
    if (!relay->client)
        relay->client = ctl_connect(relay->args, true, error);
    if (!relay->client)
        return false;
    if (!params || json_object_update_recursive(exec, params) != 0) {
        failure_no_memory(error);
        return false;
    }
    /* What --env and --unset said stands. */
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (json_object_get(relay->session, "fixed"), name, value)
        json_object_del(json_object_get(exec, "env"), name);
    job->exec = ctl_send(relay->client, "exec", exec, error);
    if (job->exec < 0)
        return false;
    job->relay = relay;
    job->params = json_incref(exec);
    job->streams[STREAM_STDOUT].limit = job->streams[STREAM_STDERR].limit = DIAGNOSIS_KEPT;
    list_append(&relay->jobs, &job->link);
    return true;
}

static bool is_running(const struct codex_job *job)
{
    return list_linked(&job->link) && !job->result && job->relay->client;
}

bool codex_job_write(struct codex_job *job, const char *data, size_t length, bool last)
{
    if (!is_running(job))
        return false;
    do {
        const size_t part = min_size(length, MIB);
        length -= part;
        job->last_write =
            sbx_write(job->relay->client, job->exec, data, part, last && length == 0, NULL);
        data += part;
    } while (length > 0 && job->last_write > 0);
    return job->last_write > 0;
}

void codex_job_signal(struct codex_job *job, const char *name)
{
    AUTO_JSON json_t *params = json_pack("{s:I, s:s}", "id", (json_int_t)job->exec, "signal", name);
    if (params && is_running(job))
        ctl_send(job->relay->client, "signal", params, NULL);
}

void codex_job_cancel(struct codex_job *job)
{
    if (is_running(job))
        sbx_cancel(job->relay->client, job->exec, NULL);
}

static void finish(struct codex_job *job, int status, const struct strv *lines)
{
    AUTO_BUF struct buf notes = {0};
    for (size_t i = 0; i < lines->count; i++)
        buf_printf(&notes, "sbx: %s\n", lines->items[i]);
    list_remove(&job->link);
    json_decref(job->params);
    json_decref(job->result);
    job->params = job->result = NULL;
    capture_free(&job->streams[STREAM_STDOUT]);
    capture_free(&job->streams[STREAM_STDERR]);
    job->ended(job, status, &notes);
}

void codex_job_fail(struct codex_job *job, const char *message)
{
    AUTO_STRV struct strv lines = {0};
    strv_add(&lines, message);
    finish(job, EXIT_REFUSED, &lines);
}

static void report(struct codex_job *job, json_t *diagnosis)
{
    AUTO_JSON json_t *result = diagnosis_apply(job->result, diagnosis);
    const json_t *opened = json_object_get(job->relay->session, "open");
    const struct hints_context context = {.network = json_object_get(opened, "network"),
                                          .all_denials = diagnosis != NULL,
                                          .in_open_sandbox = true};
    AUTO_STRV struct strv lines = {0};
    hints_ending(&lines, result);
    if (!args_has(job->relay->args, "quiet")) {
        hints_denials(&lines, result, &context);
        hints_warnings(&lines, result);
    }
    finish(job, job->status, &lines);
}

static void on_result(struct codex_job *job, const struct sbx_event *event)
{
    AUTO_JSON json_t *answer = json_loads(event->json, JSON_ALLOW_NUL, NULL);
    if (job->result || !answer) {
        report(job, answer);
        return;
    }
    job->result = json_incref(answer);
    job->status = event->exit_status;
    if (job->has_failed && hints_succeeded(answer))
        json_object_set_new(answer, "exit_code", json_integer(1));
    AUTO_JSON json_t *params =
        diagnosis_params(job->params, answer, job->streams, DIAGNOSE_ANY_END);
    job->exec = params ? ctl_send(job->relay->client, "diagnose", params, NULL) : -1;
    if (job->exec < 0)
        report(job, NULL);
}

static void say(struct codex_job *job, const char *what, const char *detail)
{
    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "sbx: %s%s\n", what, detail);
    job->output(job, STREAM_STDERR, buf_text(&line), line.length);
}

static bool is_sandbox_lost(const struct sbx_event *event)
{
    AUTO_JSON json_t *error = json_loads(event->json, 0, NULL);
    return strcmp(event->error->code, error_name(ERROR_NOT_FOUND)) == 0 ||
           json_is_true(json_object_get(json_object_get(error, "data"), "outdated"));
}

/* Nothing has run, so the job is sent again. */
static void restart(struct codex_job *job)
{
    struct codex_relay *relay = job->relay;
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client =
        connect_watched(ctl_text(relay->session, "socket"), false, &error);
    AUTO_FREE char *name =
        client ? state_renew(relay->directory, ctl_text(job->params, "sandbox"), client, &error)
               : NULL;
    if (name) {
        json_object_set_new(relay->base, "sandbox", json_string(name));
        json_object_set_new(job->params, "sandbox", json_string(name));
    }
    job->was_restarted = true;
    job->last_write = 0;
    job->exec = name ? ctl_send(relay->client, "exec", job->params, &error) : -1;
    if (job->exec < 0) {
        codex_job_fail(job, error.message);
        return;
    }
    say(job, "the sandbox was replaced; ", "background processes have ended, and /tmp is empty");
    if (job->restarted)
        job->restarted(job);
}

static void on_event(struct codex_job *job, const struct sbx_event *event)
{
    if (event->kind == SBX_EVENT_RESULT)
        on_result(job, event);
    else if (event->kind == SBX_EVENT_ERROR && job->result)
        report(job, NULL);
    else if (event->kind == SBX_EVENT_ERROR && !job->was_restarted && is_sandbox_lost(event))
        restart(job);
    else if (event->kind == SBX_EVENT_ERROR)
        codex_job_fail(job, event->error->message);
    else if (event->kind == SBX_EVENT_APPROVAL && event->job)
        say(job, "waiting for the user to run: sbxctl approve ", event->job);
    else if (event->kind == SBX_EVENT_STDOUT || event->kind == SBX_EVENT_STDERR)
        job->output(job, event->kind == SBX_EVENT_STDOUT ? STREAM_STDOUT : STREAM_STDERR,
                    event->data, event->length);
}

void codex_job_dispatch(struct codex_relay *relay, const struct sbx_event *event)
{
    LIST_EACH (job, &relay->jobs, struct codex_job, link) {
        if (job->exec == event->id) {
            on_event(job, event);
            return;
        }
        if (job->last_write == event->id && event->kind == SBX_EVENT_ERROR &&
            strcmp(event->error->code, error_name(ERROR_NOT_FOUND)) != 0) {
            say(job, "input was lost: ", event->error->message);
            codex_job_cancel(job);
            return;
        }
    }
}
