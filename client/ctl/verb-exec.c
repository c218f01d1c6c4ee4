/* sbxctl exec: chooses how to carry the streams, and reports how the command ended. */
#include "client/ctl/verb-exec.h"

#include "client/ctl/ctl.h"
#include "client/ctl/diagnosis.h"
#include "client/ctl/hints.h"
#include "client/ctl/options.h"
#include "client/ctl/session.h"
#include "client/ctl/show-files.h"
#include "client/ctl/terminal.h"
#include "client/ctl/verbs.h"
#include "client/lib/connect.h"
#include "src/os/dirs.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_SIGNAL_BASE = 128 };

static const struct flag flags[] = {
    {"detach", 'd', NULL, "print the job's name and return; see `output` and `wait`"},
    {"tty", 0, NULL, "give it a terminal (default: when all three streams are one)"},
    {"no-tty", 'T', NULL, "never give it a terminal"},
    {"no-stdin", 'n', NULL, "leave stdin unread; it sees end of file"},
    {"quiet", 'q', NULL, "print no hints or warnings"},
    {"max-output", 0, "SIZE", "with --json, how much of each stream to keep (default: 1M)"},
    {0},
};

/* False for /dev/null, and for what could never be read. */
static bool stdin_may_have_data(void)
{
    struct stat info;
    struct stat null;
    if (fstat(STDIN_FILENO, &info) != 0 || S_ISDIR(info.st_mode) ||
        (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY)
        return false;
    return !S_ISCHR(info.st_mode) || stat("/dev/null", &null) != 0 || info.st_rdev != null.st_rdev;
}

/* Whether stdout and stderr are the same file, as after 2>&1. They are then merged, since two pipes
 * would lose the order of the command's writes. */
static bool outputs_are_one(void)
{
    struct stat out;
    struct stat err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 && out.st_ino != 0 &&
           out.st_ino == err.st_ino && out.st_dev == err.st_dev;
}

static bool check_flags(const struct args *args, struct error *err)
{
    if (args_has(args, "tty") && args_has(args, "no-tty"))
        return error_set(err, ERROR_INVALID_PARAMS, "give --tty or --no-tty, not both");
    if (args_has(args, "max-output") && args_has(args, "detach"))
        return error_set(
            err, ERROR_INVALID_PARAMS,
            "give --max-output or --detach, not both; a detached job's output is not cut");
    return !args_has(args, "max-output") || args_has(args, "json") ||
           error_set(err, ERROR_INVALID_PARAMS,
                     "--max-output needs --json; without it, output is never cut");
}

bool exec_add_streams(const struct args *args, json_t *params, struct error *err)
{
    uint64_t max_output = 0;
    if (!check_flags(args, err) || !args_size(args, "max-output", &max_output, err))
        return false;
    const bool attached = !args_has(args, "detach");
    const bool captured = attached && args_has(args, "json");
    const bool reads = attached && !args_has(args, "no-stdin") && stdin_may_have_data();
    const bool typed = reads && isatty(STDIN_FILENO);
    /* A terminal would merge the two outputs, so both must be going to one anyway. */
    const bool tty = args_has(args, "tty") || (typed && !captured && !args_has(args, "no-tty") &&
                                               isatty(STDOUT_FILENO) && isatty(STDERR_FILENO));
    const bool pipes = attached && !captured && !tty && !args_has(args, "in");
    int failed = json_object_set_new(
        params, "stdin",
        typed ? json_string("on_demand")
        : reads && pipes
            ? json_string("pipe")
            : json_boolean(reads || (!attached && tty && !args_has(args, "no-stdin"))));
    if (!attached)
        failed |= json_object_set_new(params, "detach", json_true());
    if (tty) {
        const struct terminal_dimensions extent = terminal_dimensions();
        failed |= json_object_set_new(
            params, "tty", json_pack("{s:i, s:i}", "rows", extent.rows, "cols", extent.cols));
    }
    if (captured)
        failed |= json_object_set_new(params, "stream", json_false());
    if (pipes)
        failed |= json_object_set_new(params, "pipes", json_true());
    if (attached && !captured && !tty && outputs_are_one())
        failed |= json_object_set_new(params, "merge_stderr", json_true());
    if (args_has(args, "max-output"))
        failed |= json_object_set_new(params, "max_output", json_integer((json_int_t)max_output));
    return !failed || error_no_memory(err);
}

static void print_hints(const json_t *params, const json_t *result)
{
    const char *workspace =
        ctl_text(params, json_object_get(params, "workspace") ? "workspace" : "cwd");
    AUTO_FREE char *here = dirs_absolute(".");
    const bool elsewhere = *workspace && (!here || strcmp(here, workspace) != 0);
    const bool inside = json_object_get(params, "sandbox") != NULL;
    const struct hints_context context = {
        .all_denials = json_is_true(json_object_get(params, "explain")),
        .network = json_object_get(params, "network"),
        .in_open_sandbox = inside,
        .workspace = elsewhere && !inside ? workspace : NULL,
    };
    AUTO_STRV struct strv lines = {0};
    hints_ending(&lines, result);
    hints_warnings(&lines, result);
    hints_denials(&lines, result, &context);
    for (size_t i = 0; i < lines.count; i++)
        ctl_say("%s", lines.items[i]);
}

static void say_undone(const json_t *result)
{
    AUTO_BUF struct buf files = {0};
    AUTO_BUF struct buf unsaved = {0};
    show_files_briefly(&files, json_object_get(result, "files"));
    show_unsaved_briefly(&unsaved, json_object_get(result, "files"));
    ctl_say("the command failed, so its changes were undone (%s); 'sbxctl redo' brings them back",
            buf_text(&files));
    if (unsaved.length > 0)
        ctl_say("not undone: %s", buf_text(&unsaved));
}

int exec_report(const struct args *args, const json_t *params,
                const struct session_outcome *outcome)
{
    const struct caught_signal *signal = &outcome->ended_by;
    if (outcome->failed && signal->number == 0)
        return ctl_fail(args, &outcome->error);
    if (outcome->result && args_has(args, "json")) {
        if (ctl_print_json(outcome->result) != EXIT_SUCCESS && signal->number == 0)
            return EXIT_REFUSED;
    } else if (outcome->result && !args_has(args, "quiet") && signal->number == 0) {
        AUTO_JSON json_t *diagnosed = diagnosis_apply(outcome->result, outcome->diagnosis);
        print_hints(params, diagnosed);
    }
    if (json_is_true(json_object_get(outcome->result, "undone")) && !args_has(args, "json"))
        say_undone(outcome->result);
    /* Dies of SIGINT instead of exiting: only then does a shell stop its loop or script on
     * Ctrl-C. */
    if (signal->number == SIGINT && signal->from_terminal)
        signals_raise_default(SIGINT);
    return signal->number ? EXIT_SIGNAL_BASE + signal->number : outcome->exit_status;
}

static void show_name(struct buf *out, const json_t *result)
{
    text_escape(out, ctl_text(result, "job"));
    buf_putc(out, '\n');
}

static int report_detached(const struct args *args, struct sbx_client *client, const json_t *result)
{
    struct sbx_error error;
    const char *job = ctl_text(result, "job");
    AUTO_JSON json_t *waiting =
        args_has(args, "quiet") ? NULL : ctl_call(client, "approvals", NULL, &error);
    size_t index = 0;
    const json_t *approval = NULL;
    json_array_foreach (json_object_get(waiting, "approvals"), index, approval)
        if (strcmp(ctl_text(approval, "job"), job) == 0)
            ctl_say("it waits for approval; answer with 'sbxctl approve %s'", job);
    return ctl_present(args, result, show_name);
}

bool exec_may_retry(const struct sbx_client *client, const struct session_outcome *outcome,
                    int attempts)
{
    return outcome->failed && outcome->ended_by.number == 0 && connect_may_retry(client, attempts);
}

static int run(const struct args *args)
{
    struct error err;
    AUTO_JSON json_t *params = options_job(args, &err);
    if (!params || !exec_add_streams(args, params, &err))
        return ctl_refuse(args, &err);
    for (int attempts = 1;; attempts++) {
        struct session_outcome outcome = {0};
        AUTO_CLIENT struct sbx_client *client =
            ctl_connect(args, !args_has(args, "in"), &outcome.error);
        if (!client)
            return ctl_fail(args, &outcome.error);
        const bool detached = args_has(args, "detach");
        if (detached) {
            outcome.result = ctl_call(client, "exec", params, &outcome.error);
            outcome.failed = !outcome.result;
        } else {
            session_run(client, params, !args_has(args, "json") && !args_has(args, "quiet"),
                        &outcome);
        }
        if (exec_may_retry(client, &outcome, attempts))
            continue;
        const int status = detached && outcome.result
                               ? report_detached(args, client, outcome.result)
                               : exec_report(args, params, &outcome);
        json_decref(outcome.result);
        json_decref(outcome.diagnosis);
        return status;
    }
}

const struct verb verb_exec = {
    .name = "exec",
    .operands = "(-c STRING | [--] PROGRAM [ARG...])",
    .summary = "Run a command in a sandbox",
    .details = "By default it can write only the current directory, less .git and the like, and\n"
               "has no network. Flags that grant or set something may be repeated.\n\n"
               "Exit status: the command's; 128+N for signal N; 124 after a timeout; 125 when sbx\n"
               "refused or failed.\n",
    .flags = {options_command_flags, options_sandbox_flags, options_job_flags, flags,
              ctl_json_flags, ctl_socket_flags},
    .takes_command = true,
    .run = run,
};
