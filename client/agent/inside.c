/* Runs a whole agent as one job in an open sandbox, which lets `sbxctl allow` add hosts while it
 * runs. Its configuration is in the sandbox's `private_dir`. The agent can put anything there, so
 * this file only names that directory or removes it, and never opens what is in it. */
#include "client/agent/inside.h"

#include "client/agent/child.h"
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/verb-exec.h"
#include "src/base/path.h"
#include "src/base/text.h"
#include "src/os/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

extern char **environ;

const struct flag inside_flags[] = {
    {"inside", 0, NULL, "run the whole agent in the sandbox"},
    {"config-dir", 0, NULL, "with --inside, only print where its configuration is"},
    {"reset", 0, NULL, "with --inside, only remove that configuration"},
    {0},
};

/* What every agent's interface asks of its caller's environment, beyond the usual variables. */
static const char *const terminal_variables[] = {"EDITOR", "VISUAL", "TERM_PROGRAM*", NULL};

bool inside_only_manages(const struct args *args)
{
    return args_has(args, "config-dir") || args_has(args, "reset");
}

bool inside_check_flags(const struct args *args, struct error *err)
{
    if (!inside_only_manages(args))
        return true;
    return (args_has(args, "inside") && args->operand_count == 1 &&
            args_has(args, "config-dir") != args_has(args, "reset")) ||
           error_set(err, ERROR_INVALID_PARAMS,
                     "give --inside, one of --config-dir and --reset, and only the agent's name");
}

static json_t *ask_plan(struct sbx_client *client, const json_t *params, struct sbx_error *error)
{
    AUTO_JSON json_t *asked = json_deep_copy(params);
    json_object_set_new(asked, "command", json_pack("[s]", "true"));
    return ctl_call(client, "plan", asked, error);
}

/* The first path that has this rule, or NULL. */
static const char *find_path(const json_t *plan, const char *rule)
{
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (json_object_get(plan, "paths"), index, entry)
        if (strcmp(ctl_text(entry, "rule"), rule) == 0)
            return ctl_text(entry, "path");
    return NULL;
}

/* The longest entry that shows or hides the path decides. The host's /tmp is hidden. */
static bool is_visible(const json_t *plan, const char *path)
{
    bool visible = !path_below(path, "/tmp") && !path_below(path, "/dev/shm");
    size_t longest = 0;
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (json_object_get(plan, "paths"), index, entry) {
        const char *root = ctl_text(entry, "path"), *access = ctl_text(entry, "access");
        const bool hides = strcmp(access, "hidden") == 0;
        if (path_within(path, root) && strlen(root) >= longest &&
            (hides || strcmp(access, "readable") == 0 || strcmp(access, "writable") == 0)) {
            longest = strlen(root);
            visible = !hides;
        }
    }
    return visible;
}

/* Shows a program that the sandbox would hide: the outermost node_modules around it, which has its
 * dependencies too, or else the one file. Returns the allocated path to run it by. */
static char *show_program(const json_t *plan, const char *program, json_t *params)
{
    AUTO_FREE char *real = realpath(program, NULL);
    if (!real)
        return NULL;
    const char *modules = strstr(real, "/node_modules/");
    AUTO_FREE char *root =
        strndup(real, modules ? (size_t)(modules - real) + strlen("/node_modules") : strlen(real));
    if (!is_visible(plan, real) && !launch_add_path(params, "allow_read", root))
        return NULL;
    return strdup(is_visible(plan, program) && is_visible(plan, real) ? program : real);
}

/* Settings can hold keys. A directory that the agent is installed in stays, less its logins. */
static bool hide_config(const struct inside *inside, const char *program, json_t *params)
{
    AUTO_FREE char *real = realpath(program, NULL);
    for (const struct login_file *config = inside->config; config && config->name; config++) {
        AUTO_FREE char *path = launch_locate(config, ctl_text(params, "cwd"));
        const bool needed =
            path && (path_within(program, path) || (real && path_within(real, path)) ||
                     path_within(ctl_text(params, "cwd"), path));
        if (!needed && !launch_add_path(params, "deny_read", path))
            return false;
    }
    return true;
}

/* Sets NAME to `prefix` and VALUE, from "NAME=VALUE". */
static bool set_variable(json_t *env, const char *entry, const char *prefix, bool replace)
{
    const size_t length = strcspn(entry, "=");
    if (!entry[length] || (!replace && json_object_getn(env, entry, length)))
        return true;
    AUTO_BUF struct buf value = {0};
    buf_printf(&value, "%s%s", prefix, entry + length + 1);
    return !value.failed &&
           json_object_setn_new(env, entry, length, json_text(buf_text(&value))) == 0;
}

static bool add_variables(const struct inside *inside, const char *directory, json_t *env)
{
    bool complete = true;
    for (char **entry = environ; entry && *entry; entry++) {
        AUTO_FREE char *name = strndup(*entry, strcspn(*entry, "="));
        if (!name || agent_lists(terminal_variables, name) || agent_lists(inside->variables, name))
            complete &= name && set_variable(env, *entry, "", false);
    }
    for (const char *const *entry = inside->settings; entry && *entry; entry++)
        complete &= set_variable(env, *entry, "", false);
    for (const char *const *entry = inside->directories; *entry; entry++)
        complete &= set_variable(env, *entry, directory, true);
    return complete;
}

/* Makes the agent's program visible, and the node that may run it. Returns it as show_program. */
static char *show_agent(const json_t *plan, const char *program, json_t *params, struct error *err)
{
    AUTO_FREE char *node = child_find("node");
    AUTO_FREE char *real = realpath(program, NULL);
    if (node && real && strstr(real, "/node_modules/"))
        free(show_program(plan, node, params));
    char *path = show_program(plan, program, params);
    if (!path)
        error_format(err, ERROR_EXECUTION, "cannot find %s: %s", program, strerror(errno));
    return path;
}

static bool add_command(const struct agent *agent, const struct args *args, const char *program,
                        const struct model_access *access, json_t *job, struct error *err)
{
    const struct inside *inside = agent->inside;
    struct launch launch = {.args = args};
    strv_add(&launch.argv, program);
    strv_add_array(&launch.argv, args->operands + 1);
    const bool prepared = launch.argv.failed || !inside->prepare ||
                          inside->prepare(&launch, access->key, access->url, err);
    AUTO_STRV struct strv argv = {0};
    if (inside->prelude) {
        STRV_ADD(&argv, "/bin/sh", "-c");
        strv_addf(&argv, "%s; exec \"$0\" \"$@\"", inside->prelude);
    }
    strv_extend(&argv, &launch.argv);
    const bool complete = !argv.failed && !launch.argv.failed;
    strv_free(&launch.argv);
    const struct args whole = {.operands = (const char **)argv.items, .operand_count = argv.count};
    return prepared && (complete || error_no_memory(err)) && options_add_command(&whole, job, err);
}

/* The params of `exec` that do not depend on the sandbox, which is named later. */
static json_t *describe_job(const struct args *args, struct error *err)
{
    uint64_t timeout_ms = 0;
    if (!args_duration(args, "timeout", &timeout_ms, err))
        return NULL;
    AUTO_JSON json_t *job =
        json_pack("{s:s, s:I, s:b, s:b}", "sandbox", "", "timeout", (json_int_t)timeout_ms, "undo",
                  !args_has(args, "no-undo"), "undo_on_failure", args_has(args, "undo-on-failure"));
    struct given_flag flags[] = {{&(struct flag){.name = "in"}, ""},
                                 {&(struct flag){.name = "json"}, ""}};
    const struct args streams = {.flags = flags, .flag_count = args_has(args, "json") ? 2 : 1};
    return (job || error_no_memory(err)) && exec_add_streams(&streams, job, err) ? json_incref(job)
                                                                                 : NULL;
}

static int run_job(const struct args *args, struct sbx_client *client, json_t *job)
{
    struct session_outcome outcome;
    session_run(client, job, !args_has(args, "json") && !args_has(args, "quiet"), &outcome);
    /* An agent that was denied something still exits with 0, so all denials are listed. */
    json_object_set_new(job, "explain", json_true());
    const int status = exec_report(args, job, &outcome);
    json_decref(outcome.result);
    json_decref(outcome.diagnosis);
    return status;
}

static int start(const struct agent *agent, const struct args *args, const char *program,
                 struct sbx_client *client, const json_t *plan, json_t *params)
{
    struct error err;
    struct model_access access = {0};
    const bool has_keys = inside_add_keys(agent, params, &access, &err);
    AUTO_FREE char *summary = buf_take(&access.summary);
    AUTO_FREE char *path = has_keys ? show_agent(plan, program, params, &err) : NULL;
    AUTO_JSON json_t *job = path ? describe_job(args, &err) : NULL;
    if (!job || !add_command(agent, args, path, &access, job, &err))
        return ctl_refuse(args, &err);
    if (!summary || !hide_config(agent->inside, program, params) ||
        !add_variables(agent->inside, find_path(plan, "private_dir"),
                       json_object_get(params, "env"))) {
        error_no_memory(&err);
        return ctl_refuse(args, &err);
    }
    json_object_set_new(params, "explain", json_true());
    struct sbx_error error;
    AUTO_JSON json_t *opened = ctl_call(client, "sandbox.open", params, &error);
    if (!opened)
        return ctl_fail(args, &error);
    json_object_set(job, "sandbox", json_object_get(opened, "sandbox"));
    const bool writes = strcmp(ctl_text(params, "mode"), "read_only") != 0;
    ctl_say("confined (%s %s): all of %s, with its tools, hooks and MCP servers. %s.",
            writes ? "workspace" : "read-only in",
            ctl_text(json_object_get(plan, "rules"), "workspace"), agent->name, summary);
    return run_job(args, client, job);
}

static void show_path(struct buf *out, const json_t *result)
{
    text_escape(out, ctl_text(result, "path"));
    buf_putc(out, '\n');
}

static void show_removal(struct buf *out, const json_t *result)
{
    buf_puts(out, json_is_true(json_object_get(result, "removed")) ? "removed " : "nothing is in ");
    show_path(out, result);
}

static int manage(const struct args *args, const char *directory)
{
    AUTO_JSON json_t *result = json_pack("{s:o}", "path", json_text(directory));
    if (!args_has(args, "reset"))
        return ctl_present(args, result, show_path);
    const bool exists = access(directory, F_OK) == 0;
    if (exists && !file_remove_tree(directory)) {
        struct error err;
        error_format(&err, ERROR_EXECUTION, "cannot remove %s: %s; end the agent, and try again",
                     directory, strerror(errno));
        return ctl_refuse(args, &err);
    }
    json_object_set_new(result, "removed", json_boolean(exists));
    return ctl_present(args, result, show_removal);
}

int inside_run(const struct agent *agent, const struct args *args, const char *program,
               json_t *params)
{
    struct sbx_error error;
    json_object_set_new(params, "private_dir", json_string(agent->name));
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &error);
    AUTO_JSON json_t *plan = client ? ask_plan(client, params, &error) : NULL;
    if (!plan)
        return ctl_fail(args, &error);
    const char *directory = find_path(plan, "private_dir");
    if (!directory)
        return ctl_usage(args, "the daemon planned no private directory; run 'sbxctl stop', and "
                               "try again");
    return inside_only_manages(args) ? manage(args, directory)
                                     : start(agent, args, program, client, plan, params);
}
