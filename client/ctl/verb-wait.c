/* sbxctl wait: reports how a kept job ended, as exec would have. */
#include "client/ctl/diagnosis.h"
#include "client/ctl/kept.h"
#include "client/ctl/verb-exec.h"
#include "client/ctl/verbs.h"
#include "client/lib/failure.h"

enum { EXIT_TIMED_OUT = 124 };

static json_t *diagnose_kept(struct sbx_client *client, const json_t *exec, const json_t *result)
{
    struct capture seen[2] = {{.limit = DIAGNOSIS_KEPT}, {.limit = DIAGNOSIS_KEPT}};
    kept_sample(client, ctl_text(result, "job"), STREAM_STDOUT, &seen[STREAM_STDOUT]);
    kept_sample(client, ctl_text(result, "job"), STREAM_STDERR, &seen[STREAM_STDERR]);
    AUTO_JSON json_t *params = diagnosis_params(
        exec, result, seen,
        json_is_true(json_object_get(exec, "explain")) ? DIAGNOSE_ALL : DIAGNOSE_FAILURE);
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        capture_free(&seen[i]);
    struct sbx_error error;
    return params ? ctl_call(client, "diagnose", params, &error) : NULL;
}

/* Sets the result and the exit status, which is -1 if the job still runs. */
static bool call_wait(struct sbx_client *client, const json_t *params,
                      struct session_outcome *outcome)
{
    const struct sbx_event *event = NULL;
    if (ctl_send(client, "wait", params, &outcome->error) < 0 ||
        sbx_next(client, -1, &event, &outcome->error) <= 0)
        return false;
    if (event->error) {
        outcome->error = *event->error;
        return false;
    }
    outcome->exit_status = event->exit_status;
    outcome->result = json_loads(event->json, JSON_ALLOW_NUL, NULL);
    return outcome->result || failure_no_memory(&outcome->error);
}

static int run(const struct args *args)
{
    struct error err;
    uint64_t timeout_ms = 0;
    if (args->operand_count != 1)
        return ctl_usage(args, "name one job; 'sbxctl ps' lists them");
    if (!args_duration(args, "timeout", &timeout_ms, &err))
        return ctl_refuse(args, &err);
    const bool hints = !args_has(args, "json") && !args_has(args, "quiet");
    AUTO_JSON json_t *params = json_pack(
        "{s:o, s:b, s:o*}", "job", json_text(args->operands[0]), "with_exec", hints, "timeout",
        args_has(args, "timeout") ? json_integer((json_int_t)timeout_ms) : NULL);
    struct session_outcome outcome = {0};
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &outcome.error);
    if (!client || !call_wait(client, params, &outcome))
        return ctl_fail(args, &outcome.error);
    AUTO_JSON json_t *result = outcome.result;
    if (outcome.exit_status < 0) {
        if (hints)
            ctl_say("job %s is still running", args->operands[0]);
        return args_has(args, "json") && ctl_print_json(result) != EXIT_SUCCESS ? EXIT_REFUSED
                                                                                : EXIT_TIMED_OUT;
    }
    if (hints && json_object_get(result, "daemon_stopped"))
        ctl_say("the daemon was stopped while this job ran");
    const json_t *exec = json_object_get(result, "exec");
    AUTO_JSON json_t *diagnosis = exec ? diagnose_kept(client, exec, result) : NULL;
    outcome.diagnosis = diagnosis;
    return exec_report(args, exec, &outcome);
}

static const struct flag flags[] = {
    {"timeout", 't', "DURATION", "give up after this long, and leave the job running"},
    {"quiet", 'q', NULL, "print no hints or warnings"},
    {0},
};

const struct verb verb_wait = {
    .name = "wait",
    .operands = "JOB",
    .summary = "Wait for a detached job, and exit with its status",
    .details = "Exit status: as for exec; also 124 when --timeout passes.\n",
    .flags = {flags, ctl_json_flags, ctl_socket_flags},
    .run = run,
};
