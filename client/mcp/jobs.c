/* Runs commands for tool calls, and answers those calls with what has happened since the last. */
#include "client/mcp/jobs.h"

#include "client/ctl/ctl.h"
#include "client/ctl/diagnosis.h"
#include "client/ctl/hints.h"
#include "client/ctl/show.h"
#include "client/lib/clock.h"
#include "client/lib/failure.h"
#include "client/mcp/arguments.h"
#include "client/mcp/changes.h"
#include "client/mcp/job.h"
#include "client/mcp/question.h"
#include "client/mcp/report.h"
#include "src/os/dirs.h"

#include <string.h>

#define RUNNING_MAX 256
#define ENDED_MAX 256 /* that are remembered, for their results and their output */
#define USUAL_YIELD_MS 10000
#define TYPING_YIELD_MS 1000

static const char *const stream_names[] = {[STREAM_STDOUT] = "stdout", [STREAM_STDERR] = "stderr"};

static void clear_streams(const struct job *job, struct capture streams[2])
{
    for (size_t i = 0; i < 2; i++) {
        capture_free(&streams[i]);
        streams[i] = (struct capture){.limit = job->server->shell->max_output};
    }
}

/* Takes ownership of `value`. */
static void replace(json_t **slot, json_t *value)
{
    json_decref(*slot);
    *slot = value;
}

static void job_free(struct job *job)
{
    connection_forget(&job->server->connection, job);
    list_remove(&job->link);
    json_t *const values[] = {job->command,   job->sent,  job->name,    job->result,
                              job->diagnosed, job->asker, job->denials, job->once};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        json_decref(values[i]);
    clear_streams(job, job->whole);
    clear_streams(job, job->unseen);
    buf_free(&job->notes);
    buf_free(&job->waiting);
    free(job);
}

void job_attach(struct job *job, struct call *call)
{
    job->call = call;
    call->job = job;
}

static void put_running(struct buf *out, const struct job *job)
{
    buf_printf(out,
               "Still running as job %lld; `shell_job` waits for it, types into it or stops it\n",
               (long long)job->handle);
    if (job->waiting.length > 0)
        buf_printf(out, "[sandbox] It has not started, and is %s\n", buf_text(&job->waiting));
}

/* Answers the waiting call. Returns whether output was cut. */
static bool answer_call(struct job *job)
{
    const bool ended = job->phase == JOB_ENDED;
    AUTO_BUF struct buf text = job->notes;
    job->notes = (struct buf){0};
    if (!ended)
        put_running(&text, job);
    else if (job->result)
        report_ending(&text, job->diagnosed, job->server->shell->sandbox);
    else
        buf_printf(&job->notes, "%s", buf_text(&text)); /* the failure, for the next poll */
    bool cut = false;
    for (size_t i = 0; i < 2; i++) {
        const struct capture *unseen = &job->unseen[i];
        report_stream(&text, stream_names[i], unseen, job->whole[i].total - unseen->total,
                      job->handle);
        cut |= unseen->total > unseen->limit;
    }
    clear_streams(job, job->unseen);

    json_t *report = report_text(&text, ended && !hints_succeeded(job->result));
    json_object_set_new(
        report, "_meta",
        json_pack("{s:I, s:O*}", "sbx/job", job->handle, "sbx/result", ended ? job->result : NULL));
    job->yielded |= !ended;
    call_finish(job->call, report);
    job->call = NULL;
    return cut;
}

void job_end(struct job *job)
{
    job->phase = JOB_ENDED;
    if (!job->call || consent_ask(job))
        return;
    job->settled = true;
    if (answer_call(job) || job->yielded)
        clear_streams(job, job->whole);
    else
        job_free(job);
}

static void fail(struct job *job, const struct sbx_error *error)
{
    if (job->result)
        buf_puts(&job->notes, "[sandbox] The command was not run again. ");
    buf_printf(&job->notes, "%s: %s\n", error->code, error->message);
    job->settled = true;
    job_end(job);
}

static void note_lost_input(struct job *job, const char *reason)
{
    buf_printf(&job->notes, "[sandbox] The input was not delivered: %s\n", reason);
}

static void on_daemon_gone(void *owner, const struct sbx_event *event, json_t *answer)
{
    struct job *job = owner;
    (void)answer;
    if (job->writes > 0)
        note_lost_input(job, "the daemon stopped before the command started");
    job->writes = 0;
    job->untaken = 0;
    if (job->settled)
        fail(job, event->error);
    else
        job_run(job);
}

static void on_exec_error(struct job *job, const struct sbx_error *cause, const json_t *answer)
{
    const json_t *data = json_object_get(answer, "data");
    const bool stopping = json_is_true(json_object_get(data, "stopping"));
    const bool gone = stopping || strcmp(cause->code, error_name(ERROR_NOT_FOUND)) == 0;
    const bool outdated = json_is_true(json_object_get(data, "outdated"));
    struct sbx_error error = *cause;
    if (answer && json_object_get(job->sent, "sandbox") && (gone || outdated)) {
        failure_format(&error, cause->code,
                       "the shared sandbox was closed, with its /tmp and background processes%s; "
                       "call again to get a new one",
                       gone ? ""
                            : ", because the policy, the workspace or a granted path has changed");
        /* Disconnecting closes the outdated sandbox. */
        connection_drop(&job->server->connection, &error);
    } else if (stopping && connection_await_end(&job->server->connection, on_daemon_gone, job)) {
        /* The results of the jobs that the daemon is cancelling come on this connection first. */
        return;
    }
    fail(job, &error);
}

static void on_diagnosis(void *owner, const struct sbx_event *event, json_t *answer)
{
    struct job *job = owner;
    if (event->kind == SBX_EVENT_RESULT)
        replace(&job->diagnosed, diagnosis_apply(job->result, answer));
    else if (event->kind == SBX_EVENT_ERROR)
        job->settled = true; /* without the diagnosis, a question would lack its risks */
    else
        return;
    job_end(job);
}

static void on_result(struct job *job, json_t *result)
{
    replace(&job->result, json_incref(result));
    replace(&job->diagnosed, json_incref(result));
    changes_record(job->server, result, job->yielded);
    job->phase = JOB_BUSY;
    json_t *params = diagnosis_params(job->sent, result, job->whole, DIAGNOSE_ANY_END);
    if (params &&
        connection_send(&job->server->connection, "diagnose", params, on_diagnosis, job, NULL) > 0)
        return;
    job->settled = true;
    job_end(job);
}

/* An agent often starts this server without XDG_RUNTIME_DIR, so the socket is spelt out. */
static void on_approval(struct job *job, const char *name)
{
    AUTO_FREE char *socket = dirs_socket(args_value(job->server->connection.args, "socket"));
    buf_truncate(&job->waiting, 0);
    buf_puts(&job->waiting, "waiting for the user to run: sbxctl approve ");
    if (socket) {
        buf_puts(&job->waiting, "--socket ");
        show_word(&job->waiting, socket);
        buf_putc(&job->waiting, ' ');
    }
    show_word(&job->waiting, name ? name : "");
    ctl_say("%s", buf_text(&job->waiting));
    if (job->call)
        call_set_progress(job->call, buf_text(&job->waiting));
}

/* An earlier run's result is kept until now, in case this one is refused. */
static void on_started(struct job *job, const char *name)
{
    if (job->result) {
        buf_puts(&job->notes,
                 "[sandbox] The command was run again from its start. The run before: ");
        report_status(&job->notes, job->result);
        report_files(&job->notes, json_object_get(job->result, "files"));
        buf_puts(&job->notes, "[sandbox] The new run:\n");
    }
    replace(&job->result, NULL);
    replace(&job->name, json_text(name));
    clear_streams(job, job->whole);
    clear_streams(job, job->unseen);
    buf_free(&job->waiting);
    if (job->call)
        call_set_progress(job->call, "running");
}

static void on_output(struct job *job, enum stream stream, const struct sbx_event *event)
{
    capture_add(&job->whole[stream], event->data, event->length);
    capture_add(&job->unseen[stream], event->data, event->length);
    if (job->call) {
        report_last_line(&job->call->progress, event->data, event->length);
        job->call->progress_changed = true;
    }
}

static void on_exec_event(void *owner, const struct sbx_event *event, json_t *answer)
{
    struct job *job = owner;
    if (event->kind == SBX_EVENT_RESULT)
        on_result(job, answer);
    else if (event->kind == SBX_EVENT_ERROR)
        on_exec_error(job, event->error, answer);
    else if (event->kind == SBX_EVENT_APPROVAL)
        on_approval(job, event->job);
    else if (event->kind == SBX_EVENT_STARTED)
        on_started(job, event->job);
    else if (event->kind == SBX_EVENT_STDOUT || event->kind == SBX_EVENT_STDERR)
        on_output(job, event->kind == SBX_EVENT_STDOUT ? STREAM_STDOUT : STREAM_STDERR, event);
}

/* A grant for one run must not reach the shared sandbox. */
static json_t *exec_params(const struct job *job)
{
    json_t *shared = job->once ? NULL : job->server->connection.shared;
    AUTO_JSON json_t *params = json_deep_copy(shared ? shared : job->server->shell->sandbox);
    const bool complete =
        json_object_update(params, job->command) == 0 && question_widen(params, job->once);
    return complete ? json_incref(params) : NULL;
}

static void start_waiting(struct job *job, const json_t *arguments)
{
    const int64_t usual_ms = arguments_get(arguments, "input") ? TYPING_YIELD_MS : USUAL_YIELD_MS;
    job->yield_ms = job->yielded || shell_yields(arguments)
                        ? clock_now_ms() + arguments_ms(arguments, "yield_seconds", usual_ms)
                        : NEVER;
}

void job_run(struct job *job)
{
    struct connection *connection = &job->server->connection;
    struct sbx_error error;
    job->phase = JOB_RUNNING;
    job->exec = -1;
    if (connection_open(connection, &error)) {
        replace(&job->sent, exec_params(job));
        job->exec =
            connection_send(connection, "exec", json_incref(job->sent), on_exec_event, job, &error);
    }
    if (job->exec < 0) {
        fail(job, &error);
    } else if (job->call) {
        call_set_progress(job->call, "waiting to start");
        start_waiting(job, job->call->arguments);
    }
}

static bool is_idle(const struct job *job)
{
    return !job->call && (job->phase == JOB_ENDED || job->phase == JOB_ASKING);
}

/* Forgets the oldest jobs that have ended. False if no more may run. */
static bool make_room(struct server *server)
{
    size_t idle = 0, running = 0;
    LIST_EACH (job, &server->jobs, struct job, link)
        ++*(is_idle(job) ? &idle : &running);
    LIST_EACH (job, &server->jobs, struct job, link) {
        if (idle > ENDED_MAX && is_idle(job)) {
            job_free(job);
            idle--;
        }
    }
    return running < RUNNING_MAX;
}

void jobs_start(struct call *call)
{
    struct server *server = call->server;
    struct error err;
    AUTO_JSON json_t *command = shell_read_call(server->shell, call->arguments, &err);
    struct job *job = NULL;
    if (command && !make_room(server))
        error_format(&err, ERROR_LIMIT, "%d jobs are running, which is the limit; stop one",
                     RUNNING_MAX);
    else if (command && !(job = malloc(sizeof(*job))))
        error_no_memory(&err);
    if (!job) {
        call_refuse(call, err.code, "%s", err.text);
        return;
    }
    *job = (struct job){
        .server = server, .handle = ++server->last_handle, .command = json_incref(command)};
    list_append(&server->jobs, &job->link);
    job_attach(job, call);
    job_run(job);
}

/* If `cancel` cannot be sent, disconnecting ends the command too. */
static void stop(struct job *job)
{
    struct connection *connection = &job->server->connection;
    struct sbx_error error;
    job->settled = true;
    if (job->phase == JOB_RUNNING && sbx_cancel(connection->client, job->exec, &error) < 0)
        connection_drop(connection, &error);
}

void jobs_abandon(struct call *call)
{
    struct job *job = call->job;
    if (!job)
        return;
    job->call = NULL;
    if (job->phase == JOB_ASKING)
        consent_withdraw(job);
    if (!job->yielded) {
        stop(job);
        job_free(job);
    }
}

/* NULL, with the call answered, if there is no such job. */
static struct job *find_job(struct call *call)
{
    const json_int_t handle = arguments_count(call->arguments, "job");
    AUTO_BUF struct buf running = {0};
    LIST_EACH (job, &call->server->jobs, struct job, link) {
        if (job->handle == handle)
            return job;
        if (job->yielded && job->phase == JOB_RUNNING)
            buf_printf(&running, " %lld", (long long)job->handle);
    }
    call_refuse(call, ERROR_NOT_FOUND,
                "there is no job %lld; give a number from a recent result of `shell`. Running:%s",
                (long long)handle, running.length > 0 ? buf_text(&running) : " none");
    return NULL;
}

static void on_written(void *owner, const struct sbx_event *event, json_t *answer)
{
    struct job *job = owner;
    const bool refused = event->kind == SBX_EVENT_ERROR;
    if (!answer)
        return;
    job->untaken -= json_integer_value(json_object_get(answer, "written"));
    job->writes--;
    if (refused)
        note_lost_input(job, event->error->message);
    else if (job->writes == 0 && job->untaken > 0)
        note_lost_input(job, "the command closed its input before it had read all of it");
    if (job->writes == 0)
        job->untaken = 0;
}

static void type_into(struct job *job, const json_t *arguments)
{
    struct sbx_error error;
    json_t *input = arguments_get(arguments, "input");
    const bool last = arguments_is_set(arguments, "close_input");
    if (json_string_length(input) == 0 && !last)
        return;
    if (job->phase != JOB_RUNNING) {
        note_lost_input(job, "the command has ended");
    } else if (!json_object_get(job->command, "stdin") && !json_object_get(job->command, "tty")) {
        note_lost_input(job, "the command was started without `stdin` or `tty`");
    } else if (connection_send(&job->server->connection, "write",
                               json_pack("{s:I, s:s, s:b}", "id", (json_int_t)job->exec, "data",
                                         input ? json_string_value(input) : "", "close", last),
                               on_written, job, &error) < 0) {
        note_lost_input(job, error.message);
    } else {
        job->writes++;
        job->untaken += (json_int_t)json_string_length(input);
    }
}

void jobs_poll(struct call *call)
{
    struct job *job = find_job(call);
    if (!job)
        return;
    if (job->call && !job->yielded) {
        call_refuse(call, ERROR_INVALID_PARAMS,
                    "the call that started this job has not returned; wait for it");
        return;
    }
    if (job->phase == JOB_ASKING)
        consent_withdraw(job);
    if (job->call)
        answer_call(job); /* one call waits at a time */
    job->yielded = true;
    job_attach(job, call);
    start_waiting(job, call->arguments);
    type_into(job, call->arguments);
    if (arguments_is_set(call->arguments, "stop"))
        stop(job);
    if (job->phase == JOB_ENDED)
        job_end(job);
}

static void on_read(void *owner, const struct sbx_event *event, json_t *answer)
{
    struct call *call = owner;
    if (event->kind == SBX_EVENT_ERROR)
        call_fail(call, event->error);
    if (event->kind != SBX_EVENT_RESULT)
        return;
    AUTO_BUF struct buf text = {0};
    report_decode(&call->page, answer, "data", "encoding");
    const size_t length = report_page_length(&call->page, call->server->shell->max_output);
    const long long offset = json_integer_value(json_object_get(answer, "offset"));
    const long long lost = json_integer_value(json_object_get(answer, "lost"));
    const long long next = offset + (long long)length;
    if (lost > 0)
        buf_printf(&text, "[%lld bytes were not kept]\n", lost);
    if (length == call->page.length && json_is_true(json_object_get(answer, "ended")))
        buf_printf(&text, "[bytes %lld to %lld; that is the end]\n", offset, next);
    else
        buf_printf(&text, "[bytes %lld to %lld; go on from offset %lld]\n", offset, next, next);
    report_bytes(&text, buf_text(&call->page), length);
    text.failed |= call->page.failed;
    call_finish(call, report_text(&text, false));
}

void jobs_read(struct call *call)
{
    const struct job *job = find_job(call);
    if (!job)
        return;
    const char *stream = json_string_value(arguments_get(call->arguments, "stream"));
    if (stream && strcmp(stream, "stdout") != 0 && strcmp(stream, "stderr") != 0)
        call_refuse(call, ERROR_INVALID_PARAMS, "`stream` must be stdout or stderr");
    else if (!job->name)
        call_refuse(call, ERROR_NOT_FOUND, "that job has not started, so it has no output");
    else
        call_send(call, "output",
                  json_pack("{s:O, s:s, s:I, s:I}", "job", job->name, "stream",
                            stream ? stream : "stdout", "offset",
                            arguments_count(call->arguments, "offset"), "limit",
                            (json_int_t)call->server->shell->max_output),
                  on_read);
}

int64_t jobs_advance(struct server *server)
{
    int64_t next_ms = NEVER;
    LIST_EACH (job, &server->jobs, struct job, link) {
        if (!job->call || job->phase != JOB_RUNNING)
            continue;
        if (job->yield_ms <= clock_now_ms())
            answer_call(job);
        else if (job->yield_ms < next_ms)
            next_ms = job->yield_ms;
    }
    return server->connection.dropping ? 0 : next_ms;
}

void jobs_free(struct server *server)
{
    LIST_EACH (job, &server->jobs, struct job, link)
        job_free(job);
}
