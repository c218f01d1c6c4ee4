/* Builds the JSON that describes a job. */
#include "daemon/jobs/describe.h"

#include "proto/params.h"
#include "src/base/json.h"
#include "src/undo/history.h"

#include <string.h>
#include <unistd.h>

#define LISTED_COMMAND_MAX (1 * KIB)

/* Merges `more` into `object`. Takes over both, and gives NULL if either is NULL. */
static json_t *join(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* A request that the policy refused has no rules. */
static const char *cwd_of(const struct job *job)
{
    return job->policy.rules.cwd ? job->policy.rules.cwd : job->request.cwd;
}

static json_t *mode_of(const struct job *job)
{
    if (job->policy.rules.workspace)
        return json_string(mode_name(job->policy.rules.mode));
    return json_text(job->request.has_mode ? mode_name(job->request.mode) : NULL);
}

json_t *describe_basics(const struct job *job)
{
    const char *workspace = job->policy.rules.workspace ? job->policy.rules.workspace
                            : job->request.workspace    ? job->request.workspace
                                                        : job->request.cwd;
    return json_pack("{s:s, s:o, s:o}", "job", job->name, "mode", mode_of(job), "workspace",
                     json_text(workspace));
}

json_t *describe_command(const struct request *request)
{
    return request->script ? json_text(request->script) : json_texts(&request->argv);
}

json_t *describe_grants(const struct job *job)
{
    const struct request *request =
        job->policy.open_sandbox ? &job->policy.open_sandbox->request : &job->request;
    const struct network *network =
        job->policy.rules.workspace ? &job->policy.rules.network : &request->network;
    json_t *grants = json_pack(
        "{s:o, s:o*, s:o, s:o}", "allow_write", json_texts(&request->allow_write), "allow_read",
        request->allow_read.count ? json_texts(&request->allow_read) : NULL, "profile",
        json_texts(&request->profiles), "network", rules_network_to_json(network));
    if (job->policy.rules.secrets.count > 0)
        json_object_set_new(grants, "secrets", json_texts(&job->policy.rules.secrets));
    if (job->policy.remembered.count > 0)
        json_object_set_new(grants, "remembered", grants_describe(&job->policy.remembered));
    return grants;
}

static json_t *cut_text(const char *text, size_t *room)
{
    size_t length = strnlen(text, *room);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    *room = text[length] ? 0 : *room - min_size(*room, length + 1);
    return json_stringn(text, length);
}

static json_t *cut_command(const struct request *request)
{
    size_t room = LISTED_COMMAND_MAX;
    if (request->script)
        return cut_text(request->script, &room);
    json_t *words = json_array();
    for (size_t i = 0; i < request->argv.count && room > 0; i++)
        json_array_append_new(words, cut_text(request->argv.items[i], &room));
    return words;
}

/* Clients see fewer states than a job has. */
static const char *listed_state(const struct job *job)
{
    switch (job->state) {
    case JOB_AWAITING_APPROVAL:
        return "approval";
    case JOB_NEW:
    case JOB_QUEUED:
        return "queued";
    case JOB_STARTING:
        return "starting";
    case JOB_RUNNING:
        return job_has_started(job) ? "running" : "starting";
    case JOB_TERMINATING:
    case JOB_KILLING:
    case JOB_ENDING:
    case JOB_ANSWERING:
        break;
    }
    return "ending";
}

json_t *describe_listing(const struct job *job)
{
    return join(describe_basics(job),
                json_pack("{s:s, s:o*, s:o, s:o, s:o, s:I}", "state", listed_state(job), "detached",
                          job->request.detach ? json_true() : NULL, "cwd", json_text(cwd_of(job)),
                          "command", cut_command(&job->request), "sandbox",
                          json_text(job->request.sandbox), "elapsed_ms",
                          (json_int_t)(event_now_ms() - job->created_at)));
}

static const char *status_of(const struct job *job)
{
    if (job->error)
        return "error";
    if (job->end_reason != END_NATURAL)
        return job->end_reason == END_TIMED_OUT ? "timed_out" : "cancelled";
    return job->exit.signal ? "signaled" : "exited";
}

static json_t *describe_outcome(const struct job *job)
{
    const struct control_exit *exit = &job->exit;
    const struct findings *findings = &job->use.findings;
    return json_pack(
        "{s:O?, s:o, s:o*, s:s, s:o, s:o, s:I, s:o, s:o}", "files", job->undo.result.files,
        "checkpoint", history_id(job->undo.result.checkpoint), "undone",
        job->undo.result.undone ? json_true() : NULL, "status", status_of(job), "exit_code",
        job->progress == COMMAND_EXITED && !exit->signal ? json_integer(exit->code) : json_null(),
        "signal",
        job->progress == COMMAND_EXITED && exit->signal ? json_integer(exit->signal) : json_null(),
        "duration_ms", (json_int_t)(job_has_started(job) ? job->ended_at - job->started_at : 0),
        "denials", findings_list(findings->denials), "changes", findings_list(findings->changes));
}

json_t *describe_finished(const struct job *job)
{
    const bool exited = job->progress == COMMAND_EXITED && !job->exit.signal;
    return join(describe_listing(job),
                json_pack("{s:s, s:o*}", "state", status_of(job), "exit_code",
                          exited ? json_integer(job->exit.code) : NULL));
}

static const char *approval_name(enum approval_status status)
{
    switch (status) {
    case APPROVAL_NOT_REQUIRED:
        return "not_required";
    case APPROVAL_PENDING:
        return "pending";
    case APPROVAL_ONCE:
        return "once";
    case APPROVAL_ALWAYS:
        return "always";
    case APPROVAL_REMEMBERED:
        return "remembered";
    case APPROVAL_DENIED:
        return "denied";
    case APPROVAL_EXPIRED:
        return "expired";
    }
    abort();
}

static json_t *describe_verdict(const struct job *job)
{
    return json_pack("{s:s, s:s, s:s}", "verdict", job->policy.verdict.safe ? "safe" : "unsafe",
                     "reason", job->policy.verdict.reason, "approval",
                     approval_name(job->approval));
}

json_t *describe_result(const struct job *job)
{
    const char *signal = job->progress == COMMAND_EXITED && job->exit.signal
                             ? params_signal_name(job->exit.signal)
                             : NULL;
    json_t *result = join(describe_outcome(job),
                          json_pack("{s:s*, s:s, s:o, s:{s:I, s:I}, s:o, s:o}", "signal_name",
                                    signal, "job", job->name, "mode", mode_of(job), "usage",
                                    "cpu_ms", (json_int_t)(job->exit.cpu_ms & INT64_MAX),
                                    "peak_memory", (json_int_t)(job->exit.peak_memory & INT64_MAX),
                                    "limits", limits_to_json(&job->limits), "warnings",
                                    findings_list(job->use.findings.warnings)));
    result = join(result, describe_verdict(job));
    json_object_set_new(result, "workspace", json_text(job->policy.rules.workspace));
    return result;
}

json_t *describe_start(const struct job *job)
{
    json_t *fields =
        json_pack("{s:{s:I, s:I}, s:o, s:o, s:o, s:o}", "peer", "pid", (json_int_t)job->owner->peer,
                  "uid", (json_int_t)geteuid(), "cwd", json_text(cwd_of(job)), "command",
                  describe_command(&job->request), "sandbox", json_text(job->request.sandbox),
                  "grants", describe_grants(job));
    return join(join(describe_basics(job), fields), describe_verdict(job));
}

static json_t *describe_error(const char *code, const char *message)
{
    return json_pack("{s:{s:s, s:o}}", "error", "code", code, "message", json_text(message));
}

json_t *describe_refused(const struct job *job)
{
    return join(describe_start(job),
                job->error ? describe_error(error_name(job->error->code), job->error->text)
                           : describe_error("CANCELLED", "it was cancelled before it started"));
}

json_t *describe_end(const struct job *job)
{
    json_t *fields = join(describe_basics(job), describe_outcome(job));
    return job->error ? join(fields, describe_error(error_name(job->error->code), job->error->text))
                      : fields;
}
