/* Configures and describes the `shell` tool, and checks the arguments of each call. */
#include "client/mcp/shell.h"

#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/show.h"
#include "client/mcp/arguments.h"
#include "src/base/path.h"

#include <errno.h>
#include <string.h>

#define USUAL_TIMEOUT_MS 120000
#define LONGEST_TIMEOUT_MS 1800000
#define TERMINAL_ROWS 40
#define TERMINAL_COLUMNS 120
#define USUAL_OUTPUT (16 * KIB)
#define LARGEST_OUTPUT MIB

/* macOS has no mount namespaces, so there /tmp is the host's, and read-only. */
#ifdef __APPLE__
#define SCRATCH "$TMPDIR"
#else
#define SCRATCH "/tmp"
#endif

#define INVALID(err, ...) error_set(err, ERROR_INVALID_PARAMS, __VA_ARGS__)

const struct flag shell_flags[] = {
    {"timeout", 't', "DURATION", "the longest that a call may run (default: 30m; 0 for no bound)"},
    {"max-output", 0, "SIZE", "how much of each stream a call returns (default: 16K)"},
    {"persistent", 0, NULL, "share /tmp, loopback and background processes between calls"},
    {"no-explain", 0, NULL, "do not report refused file writes"},
    {0},
};

bool shell_has_mode(const struct shell *shell, const char *mode)
{
    return strcmp(ctl_text(shell->sandbox, "mode"), mode) == 0;
}

/* Takes ownership of `value`. */
static bool put(json_t *object, const char *key, json_t *value, struct error *err)
{
    return json_object_set_new(object, key, value) == 0 || error_no_memory(err);
}

/* Always sets `workspace`, which would otherwise default to each call's `cwd`. It is resolved now,
 * so that a command cannot move it by replacing a symlink in its path. */
static bool resolve_workspace(struct shell *shell, const struct args *args, struct error *err)
{
    json_t *sandbox = shell->sandbox;
    const char *given = ctl_text(sandbox, args_has(args, "workspace") ? "workspace" : "cwd");
    AUTO_FREE char *real = realpath(given, NULL);
    if (!real)
        return INVALID(err, "cannot use %s as the workspace: %s; name a directory with --workspace",
                       given, strerror(errno));
    if (strcmp(given, real) != 0 && !shell_has_mode(shell, "danger_full_access") &&
        !(shell->given = json_string(given)))
        return error_no_memory(err);
    AUTO_JSON json_t *workspace = options_string("the workspace", real, err);
    return workspace && put(sandbox, "workspace", json_incref(workspace), err) &&
           (args_has(args, "cwd") || put(sandbox, "cwd", json_incref(workspace), err));
}

/* A call's relative `cwd` starts here, and is compared with the resolved workspace as text. One
 * outside the workspace stays as it was named, for the daemon to judge its symlinks. */
static bool resolve_cwd(json_t *sandbox, struct error *err)
{
    const char *given = ctl_text(sandbox, "cwd");
    AUTO_FREE char *real = realpath(given, NULL);
    if (!real)
        return INVALID(err, "cannot start in %s: %s; name a directory with --cwd", given,
                       strerror(errno));
    if (!path_within(real, ctl_text(sandbox, "workspace")))
        return true;
    json_t *cwd = options_string("--cwd", real, err);
    return cwd && put(sandbox, "cwd", cwd, err);
}

bool shell_configure(struct shell *shell, const struct args *args, struct error *err)
{
    uint64_t max_output = USUAL_OUTPUT;
    *shell = (struct shell){.sandbox = options_params(args, err),
                            .timeout_ms = LONGEST_TIMEOUT_MS,
                            .persistent = args_has(args, "persistent")};
    if (!shell->sandbox || !resolve_workspace(shell, args, err) ||
        !resolve_cwd(shell->sandbox, err) ||
        !args_duration(args, "timeout", &shell->timeout_ms, err) ||
        !args_size(args, "max-output", &max_output, err))
        return false;
    if (max_output == 0 || max_output > LARGEST_OUTPUT)
        return INVALID(err, "--max-output is from 1 byte to 1M");
    shell->max_output = (size_t)max_output;
    return args_has(args, "no-explain") || shell_has_mode(shell, "danger_full_access") ||
           put(shell->sandbox, "explain", json_true(), err);
}

void shell_free(struct shell *shell)
{
    json_decref(shell->sandbox);
    json_decref(shell->given);
    shell->sandbox = shell->given = NULL;
}

static uint64_t bounded_timeout(const struct shell *shell, uint64_t ms)
{
    return shell->timeout_ms && shell->timeout_ms < ms ? shell->timeout_ms : ms;
}

bool shell_may_reach_network(const struct shell *shell)
{
    return shell_has_mode(shell, "danger_full_access") ||
           json_object_get(shell->sandbox, "profile") ||
           json_object_get(shell->sandbox, "secrets") ||
           (json_object_get(shell->sandbox, "network") &&
            strcmp(ctl_text(shell->sandbox, "network"), "none") != 0);
}

static void describe_sandbox(struct buf *out, const struct shell *shell)
{
    if (shell_has_mode(shell, "read_only"))
        buf_puts(out, "It runs in a sandbox where only a private " SCRATCH " is writable.");
    else
        buf_printf(out,
                   "It runs in a sandbox where the workspace, %s, and a private " SCRATCH
                   " are writable. By default .git, node_modules and agents' settings stay "
                   "read-only.",
                   ctl_text(shell->sandbox, "workspace"));
    buf_puts(out, " Secrets such as .env and ~/.ssh are hidden, and may look empty.");
    if (!shell_may_reach_network(shell))
        buf_puts(out, " There is no network, unless the user has granted some. The narrow way to "
                      "get some is `sbxctl allow --allow-host HOST`.");
    buf_puts(out, " The user fixed the sandbox with the flags");
    show_grant_flags(out, shell->sandbox, NULL);
    buf_puts(out, ". A call cannot change them. If the task needs something that is denied, give "
                  "the user the line that the result names.");
}

static json_t *describe_tool(const struct shell *shell)
{
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, "Runs a bash command, and returns its exit status and output. ");
    if (shell_has_mode(shell, "danger_full_access"))
        buf_puts(&text, "There is no sandbox: it has all of the user's access.");
    else
        describe_sandbox(&text, shell);
    buf_printf(&text,
               " Each call is a new shell, so cd and export do not carry over. %s For a slow or "
               "interactive command, give `yield_seconds`. Of a stream longer than %zu bytes, the "
               "start and the end are returned, and `shell_output` reads the rest.",
               shell->persistent ? "Background processes and " SCRATCH " last between calls."
                                 : "Background processes and the private " SCRATCH
                                   " end with the command.",
               shell->max_output);
    return text.failed ? NULL : json_text(text.data);
}

static bool describe_argument(json_t *tool, const char *name, const struct buf *text)
{
    json_t *properties = json_object_get(json_object_get(tool, "inputSchema"), "properties");
    return !text->failed && json_object_set_new(json_object_get(properties, name), "description",
                                                json_text(text->data)) == 0;
}

bool shell_describe(const struct shell *shell, json_t *tool)
{
    AUTO_BUF struct buf cwd = {0}, timeout = {0};
    buf_printf(&cwd, "Where in the workspace to run it: absolute, or relative to the default, %s",
               ctl_text(shell->sandbox, "cwd"));
    buf_printf(&timeout, "When to end it; default %.10g",
               (double)bounded_timeout(shell, USUAL_TIMEOUT_MS) / 1000);
    if (shell->timeout_ms)
        buf_printf(&timeout, "; at most %.10g, which is the default with `yield_seconds`",
                   (double)shell->timeout_ms / 1000);
    else
        buf_puts(&timeout, ", or never with `yield_seconds`");
    return json_object_set_new(tool, "description", describe_tool(shell)) == 0 &&
           describe_argument(tool, "cwd", &cwd) &&
           describe_argument(tool, "timeout_seconds", &timeout);
}

/* The daemon reveals a `cwd` that lies in the host's /tmp or /dev/shm, so only the user may name
 * one outside the workspace. */
static bool add_cwd(const struct shell *shell, const json_t *given, json_t *params,
                    struct error *err)
{
    const char *base = ctl_text(shell->sandbox, "cwd");
    const char *workspace = ctl_text(shell->sandbox, "workspace");
    AUTO_FREE char *joined = path_join(base, given ? json_string_value(given) : ".");
    AUTO_FREE char *path = joined ? path_fold(joined) : NULL;
    if (!path)
        return error_no_memory(err);
    if (!path_within(path, workspace) && strcmp(path, base) != 0)
        return INVALID(err,
                       "`cwd` must be within the workspace, %s; to work elsewhere, use cd in the "
                       "command",
                       workspace);
    return put(params, "cwd", json_string(path), err);
}

bool shell_yields(const json_t *arguments)
{
    return arguments_get(arguments, "yield_seconds") || arguments_is_set(arguments, "stdin") ||
           arguments_is_set(arguments, "tty");
}

static bool add_timeout(const struct shell *shell, const json_t *arguments, json_t *params,
                        struct error *err)
{
    const int64_t usual = shell_yields(arguments) ? (int64_t)shell->timeout_ms : USUAL_TIMEOUT_MS;
    const int64_t ms = arguments_ms(arguments, "timeout_seconds", usual);
    if (ms == 0 && arguments_get(arguments, "timeout_seconds"))
        return INVALID(err, "`timeout_seconds` must be at least 0.001");
    return put(params, "timeout", json_integer((json_int_t)bounded_timeout(shell, (uint64_t)ms)),
               err);
}

static bool add_input(const json_t *arguments, json_t *params, struct error *err)
{
    if (arguments_is_set(arguments, "tty"))
        return put(params, "tty",
                   json_pack("{s:i, s:i}", "rows", TERMINAL_ROWS, "cols", TERMINAL_COLUMNS), err);
    return !arguments_is_set(arguments, "stdin") || put(params, "stdin", json_true(), err);
}

json_t *shell_read_call(const struct shell *shell, const json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *params = json_object();
    const bool valid =
        put(params, "command", json_incref(arguments_get(arguments, "command")), err) &&
        put(params, "keep_output", json_true(), err) &&
        add_cwd(shell, arguments_get(arguments, "cwd"), params, err) &&
        add_timeout(shell, arguments, params, err) && add_input(arguments, params, err);
    return valid ? json_incref(params) : NULL;
}
