/* sbxctl agent: opens a sandbox for a session, and starts an agent whose commands run in it. */
#include "client/agent/verb-agent.h"

#include "client/agent/agent.h"
#include "client/agent/child.h"
#include "client/agent/inside.h"
#include "client/agent/state.h"
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/secret-flags.h"
#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

extern char **environ;

/* The flags of exec that are given to each command, and not to the sandbox. */
static const struct flag command_flags[] = {
    {"timeout", 't', "DURATION", "end each command after this long (default: never)"},
    {"no-undo", 0, NULL, "save nothing, so that commands cannot be undone"},
    {"undo-on-failure", 0, NULL, "revert a command's changes unless it exits with 0"},
    {"quiet", 'q', NULL, "show the model no hints or warnings"},
    {0},
};

static int refuse_name(const struct args *args)
{
    AUTO_BUF struct buf names = {0};
    for (size_t i = 0; agents[i]; i++)
        buf_printf(&names, "%s%s", i == 0 ? "" : agents[i + 1] ? ", " : " or ", agents[i]->name);
    if (args->operand_count == 0)
        return ctl_usage(args, "name an agent: %s", buf_text(&names));
    return ctl_usage(args,
                     "unknown agent '%s'; name %s, or set your agent's shell to " WRAPPER_NAME,
                     args->operands[0], buf_text(&names));
}

static bool check_flags(const struct args *args, struct error *err)
{
    uint64_t ms = 0;
    if (strcmp(args_has(args, "mode") ? args_value(args, "mode") : "", "danger_full_access") == 0)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "danger_full_access confines nothing; choose another mode, or start the "
                         "agent without sbx");
    if (args_has(args, "no-undo") && args_has(args, "undo-on-failure"))
        return error_set(err, ERROR_INVALID_PARAMS,
                         "give --no-undo or --undo-on-failure, not both");
    return inside_check_flags(args, err) && args_duration(args, "timeout", &ms, err);
}

static char *make_directory(struct error *err)
{
    AUTO_FREE char *state = dirs_state();
    AUTO_FREE char *parent = state ? path_join(state, "agents") : NULL;
    AUTO_FREE char *name = parent ? path_join(parent, STATE_PREFIX "XXXXXX") : NULL;
    char *real =
        name && file_make_directories(parent) && mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (!real)
        error_format(err, ERROR_EXECUTION,
                     "cannot make the session's directory in %s: %s; check HOME and XDG_STATE_HOME",
                     parent ? parent : "~/.local/state/sbx", strerror(errno));
    return real;
}

static bool holds(const struct strv *roots, const char *path)
{
    for (size_t i = 0; i < roots->count; i++)
        if (path_within(path, roots->items[i]))
            return true;
    return false;
}

static void read_plan(struct launch *launch, const json_t *plan)
{
    launch->plan = plan;
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (json_object_get(plan, "paths"), index, entry)
        if (strcmp(ctl_text(entry, "access"), "hidden") == 0)
            strv_add_unique(&launch->hidden, ctl_text(entry, "path"));
}

/* The daemon hides its own state directory, which need not be this process's. The parent also holds
 * other sessions, and Codex's second home. */
static void hide_directory(struct launch *launch, json_t *params)
{
    AUTO_FREE char *parent = path_parent(launch->directory);
    if (parent && holds(&launch->hidden, parent))
        return;
    launch->hidden.failed |= !launch_add_path(params, "deny_read", parent);
    strv_adopt(&launch->hidden, parent ? strdup(parent) : NULL);
}

/* The daemon knows only the usual places, in its own home directory. */
static bool hide_logins(const struct agent *agent, json_t *params, struct error *err)
{
    for (size_t i = 0; agents[i]; i++)
        for (const struct login_file *login = agents[i]->logins; login && login->name; login++) {
            const char *moved = getenv(login->variable);
            AUTO_FREE char *path = launch_locate(login, ctl_text(params, "cwd"));
            if ((agents[i] == agent || (moved && *moved)) &&
                !launch_add_path(params, "deny_read", path))
                return error_set(err, ERROR_EXECUTION,
                                 "cannot find %s's login to hide it; set HOME", agents[i]->name);
        }
    return true;
}

static json_t *describe(const struct agent *agent, const struct launch *launch, json_t *params)
{
    AUTO_STRV struct strv flags = {0};
    for (const struct flag *flag = command_flags; flag->name; flag++)
        if (args_has(launch->args, flag->name))
            strv_addf(&flags, "--%s%s%s", flag->name, flag->value ? "=" : "",
                      args_value(launch->args, flag->name));
    strv_addf(&flags, "--socket=%s", launch->socket);
    if (args_has(launch->args, "no-autostart"))
        strv_add(&flags, "--no-autostart");
    json_t *fixed = json_object();
    for (size_t i = 0; i < launch->args->flag_count; i++) {
        const struct given_flag *given = &launch->args->flags[i];
        if (strcmp(given->flag->name, "env") == 0 || strcmp(given->flag->name, "unset") == 0)
            json_object_setn_new(fixed, given->value, strcspn(given->value, "="), json_true());
    }
    AUTO_STRV struct strv hidden = {0};
    for (size_t i = 0; i < launch->hidden.count; i++)
        if (path_below(launch->hidden.items[i], launch->workspace))
            strv_add(&hidden, launch->hidden.items[i]);
    return flags.failed || hidden.failed
               ? NULL
               : json_pack("{s:i, s:s, s:s, s:o, s:o, s:o, s:s, s:o}", "version", STATE_VERSION,
                           "agent", agent->name, "socket", launch->socket, "open",
                           secret_flags_strip(params), "flags", json_texts(&flags), "fixed", fixed,
                           "workspace", launch->workspace, "hidden", json_texts(&hidden));
}

static bool fill_directory(const struct agent *agent, const struct launch *launch, json_t *params,
                           struct error *err)
{
    AUTO_JSON json_t *session = describe(agent, launch, params);
    AUTO_FREE char *text = session ? json_dumps(session, JSON_COMPACT) : NULL;
    AUTO_FREE char *bash = path_join(launch->bin, "bash");
    if (!text || !bash)
        return error_no_memory(err);
    if (!file_make_directories(launch->bin) || symlink(launch->sbxctl, bash) != 0 ||
        symlink(launch->sbxctl, launch->wrapper) != 0)
        return error_set(err, ERROR_EXECUTION, "cannot make the wrapper in %s: %s",
                         launch->directory, strerror(errno));
    return state_write(launch->directory, STATE_SESSION, text, err) &&
           state_write(launch->directory, STATE_SANDBOX, launch->sandbox, err);
}

static void announce(const struct agent *agent, const struct launch *launch, const json_t *params)
{
    const bool writes = strcmp(ctl_text(params, "mode"), "read_only") != 0;
    ctl_say("confined (%s %s): %s. Not confined: %s.", writes ? "workspace" : "read-only in",
            launch->workspace, agent->confined, agent->unconfined);
}

static bool run_agent(const struct agent *agent, struct launch *launch, json_t *params, int *status,
                      struct error *err)
{
    strv_add_array(&launch->argv, launch->args->operands);
    strv_add_array(&launch->env, (const char *const *)environ);
    if (args_has(launch->args, "cwd"))
        launch_setenv(launch, "PWD", launch->cwd);
    if (launch->argv.failed || launch->env.failed || launch->hidden.failed)
        return error_no_memory(err);
    if (chdir(launch->cwd) != 0)
        return error_set(err, ERROR_INVALID_PARAMS, "cannot change to %s: %s", launch->cwd,
                         strerror(errno));
    if (!launch_protect(launch, err) || !fill_directory(agent, launch, params, err) ||
        !agent->prepare(launch, err))
        return false;
    if (launch->argv.failed || launch->env.failed)
        return error_no_memory(err);
    announce(agent, launch, params);
    return child_run(launch->program, launch->argv.items, launch->env.items, status, err);
}

static json_t *ask_plan(struct sbx_client *client, json_t *params, struct sbx_error *error)
{
    json_object_set_new(params, "command", json_pack("[s]", "bash"));
    json_t *plan = ctl_call(client, "plan", params, error);
    json_object_del(params, "command");
    return plan;
}

static void launch_free(struct launch *launch)
{
    strv_free(&launch->argv);
    strv_free(&launch->env);
    strv_free(&launch->hidden);
}

/* False once a failure has been reported. The sandbox lasts as long as the connection. */
static bool run_session(const struct agent *agent, const struct args *args, const char *program,
                        const char *directory, json_t *params, int *status)
{
    struct sbx_error error;
    struct error err;
    AUTO_FREE char *socket = dirs_socket(args_value(args, "socket"));
    AUTO_FREE char *sbxctl = dirs_self();
    AUTO_FREE char *wrapper = path_join(directory, WRAPPER_NAME);
    AUTO_FREE char *bin = path_join(directory, "bin");
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &error);
    AUTO_JSON json_t *plan = client ? ask_plan(client, params, &error) : NULL;
    AUTO_FREE char *cwd = realpath(ctl_text(params, "cwd"), NULL);
    AUTO_FREE char *workspace =
        realpath(ctl_text(params, args_has(args, "workspace") ? "workspace" : "cwd"), NULL);
    CLEANUP(launch_free)
    struct launch launch = {.args = args,
                            .program = program,
                            .directory = directory,
                            .wrapper = wrapper,
                            .bin = bin,
                            .sbxctl = sbxctl,
                            .socket = socket,
                            .workspace = workspace,
                            .cwd = cwd};
    read_plan(&launch, plan);
    hide_directory(&launch, params);
    AUTO_JSON json_t *opened = plan ? ctl_call(client, "sandbox.open", params, &error) : NULL;
    if (!opened) {
        ctl_fail(args, &error);
        return false;
    }
    launch.sandbox = ctl_text(opened, "sandbox");
    const bool complete =
        (socket && sbxctl && wrapper && bin && cwd && workspace) || error_no_memory(&err);
    if (complete && run_agent(agent, &launch, params, status, &err))
        return true;
    ctl_refuse(args, &err);
    return false;
}

static int run(const struct args *args)
{
    const struct agent *agent = args->operand_count ? agent_find(args->operands[0]) : NULL;
    if (!agent)
        return refuse_name(args);
    AUTO_FREE char *program = child_find(agent->name);
    if (!program && !inside_only_manages(args))
        return ctl_usage(args, "%s is not on PATH; install it first", agent->name);
    struct error err;
    AUTO_JSON json_t *params = check_flags(args, &err) ? options_params(args, &err) : NULL;
    if (!params || !hide_logins(agent, params, &err))
        return ctl_refuse(args, &err);
    if (args_has(args, "inside"))
        return inside_run(agent, args, program, params);
    AUTO_FREE char *directory = make_directory(&err);
    if (!directory)
        return ctl_refuse(args, &err);
    int status = 0;
    int running = state_hold(directory);
    const bool ran = run_session(agent, args, program, directory, params, &status);
    fd_close(&running);
    state_end(directory);
    return ran ? child_exit_status(status) : EXIT_REFUSED;
}

const struct verb verb_agent = {
    .name = "agent",
    .operands = "NAME [ARG...]",
    .summary = "Start a coding agent with its shell commands in a sandbox",
    .details = "NAME is claude, codex, gemini or opencode, and the ARGs are the agent's own. Any\n"
               "other agent can name sbx-bash as its shell. With --inside the whole agent runs in\n"
               "the sandbox, with a configuration of its own and a stand-in for its API key.\n\n"
               "Exit status: the agent's, or 125 when sbx refused to start it.\n",
    .flags = {inside_flags, options_sandbox_flags, command_flags, ctl_json_flags, ctl_socket_flags},
    .takes_command = true,
    .commands = "claude|codex|gemini|opencode",
    .run = run,
};
