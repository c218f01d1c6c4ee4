#include "client/mcp/tools.h"

#include "client/ctl/ctl.h"
#include "client/mcp/arguments.h"
#include "client/mcp/changes.h"
#include "client/mcp/jobs.h"

#include <string.h>

/* shell_describe supplies the descriptions that depend on the flags. */
static const struct argument shell_arguments[] = {
    {"command", ARGUMENT_TEXT, true, "A script for bash -c"},
    {"cwd", ARGUMENT_TEXT, false, NULL},
    {"timeout_seconds", ARGUMENT_SECONDS, false, NULL},
    {"yield_seconds", ARGUMENT_SECONDS, false,
     "If it is still running after this long, return its output so far and a job number for "
     "`shell_job`. Default: wait for its end, or 10 with `stdin` or `tty`"},
    {"stdin", ARGUMENT_SWITCH, false,
     "Keep its input open for `shell_job`; by default it has none"},
    {"tty", ARGUMENT_SWITCH, false, "Run it on a terminal, which `shell_job` can type into"},
    {0},
};

static const struct argument job_arguments[] = {
    {"job", ARGUMENT_COUNT, true, "The number that `shell` returned"},
    {"input", ARGUMENT_TEXT, false,
     "What to type; end a line with a newline. On a terminal, U+0003 is Ctrl-C"},
    {"close_input", ARGUMENT_SWITCH, false, "Then send end of file"},
    {"stop", ARGUMENT_SWITCH, false, "End the command"},
    {"yield_seconds", ARGUMENT_SECONDS, false,
     "How long to wait for it to end; default 10, or 1 with `input`"},
    {0},
};

static const struct argument output_arguments[] = {
    {"job", ARGUMENT_COUNT, true, "The number that `shell` returned"},
    {"stream", ARGUMENT_TEXT, false, "stdout (default) or stderr"},
    {"offset", ARGUMENT_COUNT, false, "The first byte; default 0"},
    {0},
};

static const struct argument changes_arguments[] = {
    {"checkpoint", ARGUMENT_TEXT, false, "An ID from the list, to see its patch"},
    {"offset", ARGUMENT_COUNT, false, "The first byte of the patch; default 0"},
    {0},
};

static const struct argument undo_arguments[] = {
    {"checkpoint", ARGUMENT_TEXT, false, "An ID from `changes`; default the latest not yet undone"},
    {"paths", ARGUMENT_TEXTS, false, "Revert only these, relative to the workspace"},
    {0},
};

enum effect { READS, RUNS_COMMANDS, RESTORES_FILES };

static const struct tool {
    const char *name;
    void (*call)(struct call *call);
    const struct argument *arguments;
    enum effect effect;
    bool needs_checkpoints;
    const char *description; /* NULL for `shell` */
} tools[] = {
    {"shell", jobs_start, shell_arguments, RUNS_COMMANDS, false, NULL},
    {"shell_job", jobs_poll, job_arguments, RUNS_COMMANDS, false,
     "Waits for a command that `shell` left running, types into it, or stops it. Returns its "
     "output since the last call, and its exit status once it has ended."},
    {"shell_output", jobs_read, output_arguments, READS, false,
     "Reads a page of a command's full output, such as the part that a result cut."},
    {"changes", changes_show, changes_arguments, READS, true,
     "Lists the checkpoints of your `shell` commands that changed files, newest first, or shows "
     "one as a patch."},
    {"undo", changes_undo, undo_arguments, RESTORES_FILES, true,
     "Reverts what one of your `shell` commands did to the workspace, deletions included. If one "
     "of those files has changed since, it names the file and changes nothing."},
};

static bool has_checkpoints(const struct shell *shell)
{
    return shell_has_mode(shell, "workspace_write");
}

static bool is_offered(const struct shell *shell, const struct tool *tool)
{
    return !tool->needs_checkpoints || has_checkpoints(shell);
}

static json_t *describe(const struct shell *shell, const struct tool *tool)
{
    const bool open = tool->effect == RUNS_COMMANDS && shell_may_reach_network(shell);
    const bool reads = tool->effect == READS || (shell_has_mode(shell, "read_only") && !open);
    AUTO_JSON json_t *entry =
        json_pack("{s:s, s:s*, s:o, s:{s:b, s:b}}", "name", tool->name, "description",
                  tool->description, "inputSchema", arguments_schema(tool->arguments),
                  "annotations", "readOnlyHint", reads, "openWorldHint", open);
    return tool->description || shell_describe(shell, entry) ? json_incref(entry) : NULL;
}

json_t *tools_list(const struct shell *shell)
{
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (is_offered(shell, &tools[i]) &&
            json_array_append_new(list, describe(shell, &tools[i])) != 0)
            return NULL;
    return json_incref(list);
}

json_t *tools_instructions(const struct shell *shell)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text,
               "Use this server's `shell` tool to run every shell command in %s: builds, tests, "
               "git, scripts and servers. With `yield_seconds` a slow command returns a job "
               "number, for `shell_job` to wait for, type into or stop. `shell_output` reads "
               "output that was cut.",
               ctl_text(shell->sandbox, "workspace"));
    if (has_checkpoints(shell))
        buf_puts(&text, " `changes` shows what your commands did to files, and `undo` reverts it.");
    if (!shell_has_mode(shell, "danger_full_access"))
        buf_puts(&text, " Commands run in a sandbox, and a result says what it denied. Only the "
                        "user can allow that: give them the `sbxctl allow` line from the result, "
                        "to run in their own terminal, and do not work around the denial.");
    return text.failed ? NULL : json_text(text.data);
}

static const struct tool *find_tool(const struct shell *shell, const json_t *params,
                                    struct error *err)
{
    const json_t *arguments = json_object_get(params, "arguments");
    if (arguments && !json_is_object(arguments)) {
        error_format(err, ERROR_INVALID_PARAMS, "`arguments` must be an object");
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (is_offered(shell, &tools[i]) && strcmp(tools[i].name, ctl_text(params, "name")) == 0)
            return &tools[i];
    error_format(err, ERROR_INVALID_PARAMS, "unknown tool `%.64s`; `tools/list` names them",
                 ctl_text(params, "name"));
    return NULL;
}

void tools_call(struct server *server, const struct reply *reply, json_t *params, bool can_ask)
{
    struct error err;
    const struct tool *tool = find_tool(server->shell, params, &err);
    if (!tool) {
        reply_error(reply, &err);
        return;
    }
    struct call *call = call_new(server, reply, params, can_ask);
    if (!call)
        return;
    if (!arguments_check(tool->arguments, call->arguments, &err))
        call_refuse(call, err.code, "%s", err.text);
    else if (arguments_get(params, "requestState"))
        jobs_resume(call);
    else
        tool->call(call);
}
