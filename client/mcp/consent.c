/* Asks the user about a command's denials, and acts on the answer. An answer arrives only in parts
 * of a message that the client writes, never in a tool's arguments. */
#include "client/ctl/ctl.h"
#include "client/ctl/show.h"
#include "client/mcp/job.h"
#include "client/mcp/jobs.h"
#include "client/mcp/question.h"
#include "proto/rpc.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define QUESTIONS_MAX 4 /* for one command, which may meet a new denial in each run */
#define REFUSED_MAX 1024
#define QUESTION_KEY "grant"

static bool make_state(struct job *job)
{
    unsigned char bytes[STATE_BYTES];
    if (getentropy(bytes, sizeof(bytes)) != 0)
        return false;
    for (size_t i = 0; i < sizeof(bytes); i++)
        snprintf(job->state + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

static void send_question(struct job *job)
{
    struct call *call = job->call;
    json_t *request =
        json_pack("{s:s, s:o}", "method", "elicitation/create", "params",
                  question_form(job->server->shell, job->command, job->result, job->denials));
    json_decref(job->asker);
    job->asker = NULL;
    job->phase = JOB_ASKING;
    if (call->reply.stateless) {
        job->asker = json_incref(call->params);
        job->call = NULL;
        call_finish(call, json_pack("{s:{s:o}, s:s}", "inputRequests", QUESTION_KEY, request,
                                    "requestState", job->state));
        return;
    }
    json_object_set_new(request, "jsonrpc", json_string("2.0"));
    json_object_set_new(request, "id", json_string(job->state));
    call_set_progress(call, "waiting for the user's answer");
    writer_send(&job->server->writer, request);
}

bool consent_ask(struct job *job)
{
    if (!job->call->can_ask || job->settled || job->questions >= QUESTIONS_MAX || !job->result ||
        strcmp(ctl_text(job->result, "status"), "cancelled") == 0)
        return false;
    json_decref(job->denials);
    job->denials = question_denials(job->server->shell, job->diagnosed, job->server->refused);
    if (json_array_size(job->denials) == 0 || !make_state(job))
        return false;
    job->questions++;
    send_question(job);
    return true;
}

void consent_withdraw(struct job *job)
{
    if (!job->asker)
        writer_send(&job->server->writer,
                    rpc_notification("notifications/cancelled",
                                     json_pack("{s:s}", "requestId", job->state)));
    job->phase = JOB_ENDED;
    job->settled = true;
}

static void note_grant(struct job *job, const char *lead)
{
    AUTO_JSON json_t *grant = question_grant(job->denials);
    buf_printf(&job->notes, "[sandbox] %s:", lead);
    show_grant_flags(&job->notes, grant, ctl_text(job->server->shell->sandbox, "workspace"));
    buf_putc(&job->notes, '\n');
}

static void give_up(struct job *job, const char *reason, const char *detail)
{
    buf_printf(&job->notes, "[sandbox] The command was not run again. %s%s\n", reason, detail);
    job->settled = true;
    job_end(job);
}

static void on_allowed(void *owner, const struct sbx_event *event, json_t *answer)
{
    (void)answer;
    struct job *job = owner;
    if (event->kind == SBX_EVENT_ERROR) {
        give_up(job, "The user said yes, but the grant was refused: ", event->error->message);
    } else if (event->kind == SBX_EVENT_RESULT) {
        note_grant(job, "The user allowed, for this project");
        if (job->settled)
            give_up(job, "It was stopped.", "");
        else
            job_run(job);
    }
}

static void allow_for_project(struct job *job)
{
    struct sbx_error error;
    json_t *params = question_grant(job->denials);
    json_object_set(params, "workspace", json_object_get(job->server->shell->sandbox, "workspace"));
    job->phase = JOB_BUSY;
    if (connection_send(&job->server->connection, "allow", params, on_allowed, job, &error) < 0)
        give_up(job, "The user said yes, but the grant was not stored: ", error.message);
}

static void allow_once(struct job *job)
{
    AUTO_JSON json_t *grant = question_grant(job->denials);
    if (!job->once)
        job->once = json_object();
    if (!grant || !question_widen(job->once, grant)) {
        give_up(job, "Memory ran out.", "");
        return;
    }
    note_grant(job, job->server->shell->persistent
                        ? "The user allowed, for one run in a sandbox of its own"
                        : "The user allowed, for one run");
    job_run(job);
}

static void refuse(struct job *job)
{
    json_t *refused = job->server->refused;
    for (size_t i = 0; i < json_array_size(job->denials); i++)
        json_array_append(refused, json_object_get(json_array_get(job->denials, i), "grant"));
    while (json_array_size(refused) > REFUSED_MAX)
        json_array_remove(refused, 0);
    give_up(job, "The user was asked, and did not allow what was denied.", "");
}

static void act_on(struct job *job, const json_t *response)
{
    switch (question_answer(response)) {
    case ANSWER_PROJECT:
        allow_for_project(job);
        break;
    case ANSWER_ONCE:
        allow_once(job);
        break;
    case ANSWER_NO:
        refuse(job);
        break;
    case ANSWER_NONE:
        give_up(job, "The user was asked about what was denied, and gave no answer.", "");
        break;
    }
}

static struct job *find_asking(const struct server *server, const char *state)
{
    LIST_EACH (job, &server->jobs, struct job, link)
        if (job->phase == JOB_ASKING && strcmp(job->state, state) == 0)
            return job;
    return NULL;
}

void jobs_take_response(struct server *server, const char *id, const json_t *response)
{
    struct job *job = find_asking(server, id);
    if (job && !job->asker)
        act_on(job, response);
}

static bool is_repeat(const struct call *call, const json_t *first)
{
    return json_equal(json_object_get(call->params, "name"), json_object_get(first, "name")) &&
           json_equal(call->arguments, json_object_get(first, "arguments"));
}

void jobs_resume(struct call *call)
{
    struct job *job = find_asking(call->server, ctl_text(call->params, "requestState"));
    if (!job || !call->reply.stateless || !is_repeat(call, job->asker)) {
        struct error err;
        error_format(&err, ERROR_INVALID_PARAMS,
                     "`requestState` is not that of an open question about this call, so nothing "
                     "was run; call again without it");
        reply_error(&call->reply, &err);
        call_free(call);
        return;
    }
    const json_t *response =
        json_object_get(json_object_get(call->params, "inputResponses"), QUESTION_KEY);
    job_attach(job, call);
    if (response)
        act_on(job, response);
    else
        send_question(job);
}
