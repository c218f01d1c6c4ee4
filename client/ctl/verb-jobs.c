/* sbxctl ps, cancel and approve: list and control the jobs of any client. */
#include "client/ctl/ctl.h"
#include "client/ctl/prompt.h"
#include "client/ctl/show.h"
#include "client/ctl/verbs.h"

#include <string.h>

enum { NAME_WIDTH = 9, STATE_WIDTH = 10, MODE_WIDTH = 20 };

static void show_cell(struct buf *out, const char *text, size_t width)
{
    const size_t start = out->length;
    text_escape(out, *text ? text : "-");
    show_pad(out, start, width);
}

static size_t widest(const json_t *rows, const char *key, size_t width)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const size_t needed = strlen(ctl_text(json_array_get(rows, i), key)) + 2;
        width = needed > width ? needed : width;
    }
    return width;
}

/* "running", "exited 2", or "running, detached". */
static void show_state(struct buf *out, const json_t *job, bool finished)
{
    text_escape(out, ctl_text(job, "state"));
    if (json_object_get(job, "exit_code"))
        buf_printf(out, " %d", (int)json_integer_value(json_object_get(job, "exit_code")));
    if (!finished && json_is_true(json_object_get(job, "detached")))
        buf_puts(out, ", detached");
}

static size_t widest_state(const json_t *jobs, bool finished)
{
    size_t width = STATE_WIDTH;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        AUTO_BUF struct buf state = {0};
        show_state(&state, json_array_get(jobs, i), finished);
        width = state.length + 2 > width ? state.length + 2 : width;
    }
    return width;
}

static void show_jobs(struct buf *out, const json_t *jobs, bool finished)
{
    const size_t name_width = widest(jobs, "job", strlen(finished ? "FINISHED  " : "JOB      "));
    const size_t state_width = widest_state(jobs, finished);
    const size_t sandbox_width = widest(jobs, "sandbox", NAME_WIDTH);
    const size_t workspace_width = widest(jobs, "workspace", strlen("WORKSPACE  "));
    buf_printf(out, "%-*s%-*s%-*s%-*s%-*s%-*sCOMMAND\n", (int)name_width,
               finished ? "FINISHED" : "JOB", (int)state_width, "STATE", NAME_WIDTH, "TIME",
               MODE_WIDTH, "MODE", (int)sandbox_width, "SANDBOX", (int)workspace_width,
               "WORKSPACE");
    size_t index = 0;
    const json_t *job = NULL;
    json_array_foreach (jobs, index, job) {
        show_cell(out, ctl_text(job, "job"), name_width);
        size_t start = out->length;
        show_state(out, job, finished);
        show_pad(out, start, state_width);
        start = out->length;
        if (strcmp(ctl_text(job, "state"), "died") == 0)
            buf_putc(out, '-');
        else
            show_duration(out, json_integer_value(json_object_get(job, "elapsed_ms")));
        show_pad(out, start, NAME_WIDTH);
        show_cell(out, ctl_text(job, "mode"), MODE_WIDTH);
        show_cell(out, ctl_text(job, "sandbox"), sandbox_width);
        show_cell(out, ctl_text(job, "workspace"), workspace_width);
        show_command(out, json_object_get(job, "command"));
        buf_putc(out, '\n');
    }
}

static void show_sandboxes(struct buf *out, const json_t *sandboxes)
{
    const size_t width = widest(sandboxes, "sandbox", NAME_WIDTH);
    buf_printf(out, "\n%-*s%-*s%-*s%-*sWORKSPACE\n", (int)width, "SANDBOX", STATE_WIDTH, "STATE",
               NAME_WIDTH, "JOBS", MODE_WIDTH, "MODE");
    size_t index = 0;
    const json_t *sandbox = NULL;
    json_array_foreach (sandboxes, index, sandbox) {
        const bool detached = json_is_true(json_object_get(sandbox, "detached"));
        show_cell(out, ctl_text(sandbox, "sandbox"), width);
        show_cell(out, detached ? "detached" : "attached", STATE_WIDTH);
        const size_t start = out->length;
        show_value(out, json_object_get(sandbox, "jobs"));
        show_pad(out, start, NAME_WIDTH);
        show_cell(out, ctl_text(sandbox, "mode"), MODE_WIDTH);
        text_escape(out, ctl_text(sandbox, "workspace"));
        buf_putc(out, '\n');
    }
}

static void show_work(struct buf *out, const json_t *result)
{
    show_jobs(out, json_object_get(result, "jobs"), false);
    if (json_object_get(result, "finished")) {
        buf_putc(out, '\n');
        show_jobs(out, json_object_get(result, "finished"), true);
    }
    if (json_array_size(json_object_get(result, "sandboxes")) > 0)
        show_sandboxes(out, json_object_get(result, "sandboxes"));
}

static int ps(const struct args *args)
{
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, false, &error);
    AUTO_JSON json_t *result = client ? ctl_call(client, "jobs", NULL, &error) : NULL;
    AUTO_JSON json_t *kept = result ? ctl_call(client, "jobs.finished", NULL, &error) : NULL;
    /* A daemon of an earlier version keeps no jobs. */
    if (!result || (!kept && strcmp(error.code, error_name(ERROR_METHOD_NOT_FOUND)) != 0))
        return ctl_fail(args, &error);
    if (json_array_size(json_object_get(kept, "finished")) > 0)
        json_object_update(result, kept);
    return ctl_present(args, result, show_work);
}

const struct verb verb_ps = {
    .name = "ps",
    .summary = "List jobs and open sandboxes",
    .flags = {ctl_json_flags, ctl_socket_flags},
    .run = ps,
};

static int cancel(const struct args *args)
{
    if (args->operand_count == 0)
        return ctl_usage(args, "name a job to cancel; 'sbxctl ps' lists them");
    const char *signal = args_value(args, "signal");
    AUTO_JSON json_t *params = json_object();
    if (!signal)
        return ctl_call_each(args, "cancel", "job", params);
    char *end = NULL;
    const long number = strtol(signal, &end, 10);
    json_object_set_new(params, "signal",
                        *signal && !*end ? json_integer(number) : json_text(signal));
    return ctl_call_each(args, "signal", "job", params);
}

static const struct flag cancel_flags[] = {
    {"signal", 's', "SIGNAL", "only send this signal, such as INT or 9"},
    {0},
};

const struct verb verb_cancel = {
    .name = "cancel",
    .operands = "JOB...",
    .summary = "End jobs",
    .details = "Sends SIGTERM, then SIGKILL after the grace period.\n",
    .flags = {cancel_flags, ctl_json_flags, ctl_socket_flags},
    .run = cancel,
};

static void show_approvals(struct buf *out, const json_t *result)
{
    size_t index = 0;
    const json_t *approval = NULL;
    json_array_foreach (json_object_get(result, "approvals"), index, approval) {
        text_escape(out, ctl_text(approval, "job"));
        buf_puts(out, " is denied in ");
        show_duration(out, json_integer_value(json_object_get(approval, "expires_in_ms")));
        buf_puts(out, " without an answer\n");
        prompt_describe(out, approval);
        buf_putc(out, '\n');
    }
    buf_puts(out, index > 0 ? "Answer with: sbxctl approve [--always | --deny] JOB\n"
                            : "Nothing is waiting for approval.\n");
}

static int approve(const struct args *args)
{
    const bool always = args_has(args, "always");
    const bool deny = args_has(args, "deny");
    if (always && deny)
        return ctl_usage(args, "give --always or --deny, not both");
    if (args->operand_count == 0 && (always || deny))
        return ctl_usage(args, "name the job to answer; 'sbxctl approve' lists those that wait");
    if (args->operand_count == 0)
        return ctl_query(args, false, "approvals", NULL, show_approvals);
    AUTO_JSON json_t *params = json_pack("{s:s}", "decision",
                                         deny     ? "deny"
                                         : always ? "always"
                                                  : "once");
    return ctl_call_each(args, "approve", "job", params);
}

static const struct flag approve_flags[] = {
    {"always", 0, NULL, "also allow this exact command here, with any input, until sbxd stops"},
    {"deny", 0, NULL, "refuse it"},
    {0},
};

const struct verb verb_approve = {
    .name = "approve",
    .operands = "[JOB...]",
    .summary = "List the commands that wait for approval, or answer them",
    .details = "With a JOB, lets it run once.\n",
    .flags = {approve_flags, ctl_json_flags, ctl_socket_flags},
    .run = approve,
};
