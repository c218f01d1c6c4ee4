/* Turns the flags that describe a sandbox and a command into a request's params. */
#include "client/ctl/options.h"

#include "client/ctl/secret-flags.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/os/process.h"
#include "src/policy/environment.h"
#include "src/policy/toolchain.h"

#include <stdio.h>
#include <string.h>

#define USAGE(err, ...) error_set(err, ERROR_INVALID_PARAMS, __VA_ARGS__)

extern char **environ;

const struct flag options_sandbox_flags[] = {
    {"mode", 'm', "MODE", "read_only, workspace_write (default) or danger_full_access"},
    {"cwd", 'C', "DIR", "where the command starts (default: here)"},
    {"workspace", 0, "DIR", "the writable root (default: where it starts)"},
    {"env", 'e', "NAME[=VALUE]", "set a variable, or pass on your own value"},
    {"unset", 0, "NAME", "remove a variable"},
    {"allow-write", 0, "PATH", "also let it write here"},
    {"allow-read", 0, "PATH", "show this masked file, such as .env"},
    {"deny-read", 0, "PATH", "hide this"},
    {"network", 0, "none|full", "no network (default), or the host's"},
    {"allow-host", 0, "HOST[:PORT]", "let it reach this host, *.SUFFIX, or 'GET HOST/PATH'"},
    {"deny-host", 0, "HOST[:PORT]", "refuse this host, whatever allows it"},
    {"secret", 0, "NAME[@HOST[:PORT]]", "let it use, but not see, your variable at this host"},
    {"secret-header", 0, "HEADER", "also send secrets in this header"},
    {"publish", 0, "[HOST_PORT:]PORT", "show its port on the host's loopback"},
    {"profile", 0, "PROFILE", "add a named set of grants, such as npm or git-commit"},
    {"approval", 0, "never|unsafe", "whether unsafe commands need approval"},
    {"explain", 0, NULL, "also report refused file writes"},
    {"memory", 0, "SIZE", "limit memory"},
    {"processes", 0, "COUNT", "limit the number of processes"},
    {"cpu-time", 0, "DURATION", "limit CPU time"},
    {"file-size", 0, "SIZE", "limit the size of each file written"},
    {0},
};

const struct flag options_command_flags[] = {
    {"command", 'c', "STRING", "a script for bash -c, in place of PROGRAM"},
    {0},
};

const struct flag options_job_flags[] = {
    {"timeout", 't', "DURATION", "end it after this long, such as 30s (default: never)"},
    {"in", 0, "SANDBOX", "run in a sandbox from 'sbxctl open'"},
    {"no-undo", 0, NULL, "save nothing, so that it cannot be undone"},
    {"undo-on-failure", 0, NULL, "revert its changes unless it exits with 0"},
    {0},
};

const struct flag options_checkpoint_flags[] = {
    {"cwd", 'C', "DIR", "a directory in the workspace (default: here)"},
    {0},
};

json_t *options_string(const char *what, const char *text, struct error *err)
{
    json_t *value = json_string(text);
    if (!value)
        error_format(err, ERROR_INVALID_PARAMS,
                     "%s is not valid UTF-8: '%.200s'; requests are JSON, so write such bytes as "
                     "$'\\xff' in a -c script, or send them on stdin",
                     what, text);
    return value;
}

static bool climbs_only_at_start(const char *tidy)
{
    while (text_starts_with(tidy, "../"))
        tidy += 3;
    const char *up = strstr(tidy, "/..");
    while (up && up[3] != '/' && up[3] != '\0')
        up = strstr(up + 1, "/..");
    return up == NULL;
}

/* Makes a path absolute. Only a leading ".." is folded: the current directory's path has no
 * symlinks, but a later component may be one. */
static char *from_here(const char *path)
{
    AUTO_FREE char *tidy = path_tidy(path);
    char *absolute = dirs_absolute(path);
    if (!tidy || !absolute || path[0] == '/' || !climbs_only_at_start(tidy))
        return absolute;
    char *folded = path_fold(absolute);
    free(absolute);
    return folded;
}

static char *absolute_path(const char *what, const char *path, struct error *err)
{
    char *absolute = *path ? from_here(path) : NULL;
    if (!*path)
        error_format(err, ERROR_INVALID_PARAMS, "%s needs a path, and it is empty", what);
    else if (!absolute)
        error_format(err, ERROR_INVALID_PARAMS,
                     "the current directory is gone or unreadable; change to another, or give %s "
                     "an absolute path",
                     what);
    return absolute;
}

json_t *options_path(const char *what, const char *path, struct error *err)
{
    AUTO_FREE char *absolute = absolute_path(what, path, err);
    return absolute ? options_string(what, absolute, err) : NULL;
}

/* These take ownership of `value`. NULL stands for a failure that `err` already describes. */
static bool put(json_t *object, const char *key, json_t *value, struct error *err)
{
    return value && (json_object_set_new(object, key, value) == 0 || error_no_memory(err));
}

static bool append(json_t *object, const char *key, json_t *value, struct error *err)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return value && (json_array_append_new(json_object_get(object, key), value) == 0 ||
                     error_no_memory(err));
}

static json_t *allocated(json_t *value, struct error *err)
{
    if (!value)
        error_no_memory(err);
    return value;
}

/* `flag` has its dashes, for the messages. */
static bool add_each(const struct args *args, const char *flag, json_t *object, const char *key,
                     struct error *err)
{
    size_t position = 0;
    for (const char *value; (value = args_next(args, flag + 2, &position));)
        if (!append(object, key, options_string(flag, value, err), err))
            return false;
    return true;
}

static bool add_place(const struct args *args, json_t *params, struct error *err)
{
    const char *sandbox = args_value(args, "in");
    const char *mode = args_value(args, "mode");
    const char *cwd = args_value(args, "cwd");
    const char *workspace = args_value(args, "workspace");
    if (!args_choice(args, "mode", ARGS_MODES, err))
        return false;
    if (!sandbox) {
        mode = mode ? mode : "workspace_write";
        cwd = cwd ? cwd : ".";
    }
    return (!sandbox || put(params, "sandbox", options_string("--in", sandbox, err), err)) &&
           (!mode || put(params, "mode", options_string("--mode", mode, err), err)) &&
           (!cwd || put(params, "cwd", options_path("--cwd", cwd, err), err)) &&
           (!workspace ||
            put(params, "workspace", options_path("--workspace", workspace, err), err));
}

/* A NULL `value` unsets. Values can be secrets, so no message shows one. */
static bool set_variable(json_t *env, const char *name, const char *value, struct error *err)
{
    if (!*name)
        return USAGE(err, "a variable needs a name, as in --env NAME=VALUE");
    return json_object_set_new(env, name, value ? json_string(value) : json_null()) == 0 ||
           USAGE(err,
                 "the variable %s is not valid UTF-8; give it another value with --env, or leave "
                 "it out with --unset",
                 name);
}

static bool add_given_variables(const struct args *args, json_t *env, struct error *err)
{
    for (size_t i = 0; i < args->flag_count; i++) {
        const char *entry = args->flags[i].value;
        const bool unset = strcmp(args->flags[i].flag->name, "unset") == 0;
        if (!unset && strcmp(args->flags[i].flag->name, "env") != 0)
            continue;
        const size_t length = unset ? strlen(entry) : strcspn(entry, "=");
        AUTO_FREE char *name = strndup(entry, length);
        if (!name)
            return error_no_memory(err);
        const char *value = unset ? NULL : entry[length] ? entry + length + 1 : getenv(name);
        if (!set_variable(env, name, value, err))
            return false;
    }
    return true;
}

/* Whether to send one of the caller's variables. An open sandbox has its own environment, so it
 * gets only those that describe the terminal. */
static bool is_passed_on(const char *entry, size_t length, bool in_open_sandbox)
{
    if (in_open_sandbox)
        return text_starts_with(entry, "TERM=") || text_starts_with(entry, "COLORTERM=");
    return (entry[length] && environment_allows(entry, length)) || toolchain_passes(entry);
}

/* Only the profiles that open the ssh agent's socket get its path. */
static bool add_ssh_agent(const struct args *args, json_t *env, struct error *err)
{
    const char *socket = getenv("SSH_AUTH_SOCK");
    size_t at = 0;
    for (const char *name; socket && (name = args_next(args, "profile", &at));)
        if ((strcmp(name, "ssh") == 0 || strcmp(name, "sign") == 0) &&
            !json_object_get(env, "SSH_AUTH_SOCK"))
            return set_variable(env, "SSH_AUTH_SOCK", socket, err);
    return true;
}

static bool add_environment(const struct args *args, json_t *params, struct error *err)
{
    json_t *env = allocated(json_object(), err);
    if (!put(params, "env", env, err) || !add_given_variables(args, env, err))
        return false;
    const bool in_open_sandbox = args_has(args, "in");
    if (!add_ssh_agent(args, env, err))
        return false;
    for (char **entry = environ; entry && *entry; entry++) {
        const size_t length = strcspn(*entry, "=");
        if (!is_passed_on(*entry, length, in_open_sandbox))
            continue;
        AUTO_FREE char *name = strndup(*entry, length);
        if (!name)
            return error_no_memory(err);
        if (!json_object_get(env, name) && !set_variable(env, name, *entry + length + 1, err))
            return false;
    }
    return true;
}

/* A relative path that lies in the workspace is sent relative to it, because the daemon then
 * refuses to follow a symlink out of the workspace. */
static json_t *grant_path(const char *flag, const char *path, const json_t *params,
                          struct error *err)
{
    if (path[0] == '/' || strcmp(path, "~") == 0 || text_starts_with(path, "~/"))
        return options_string(flag, path, err);
    AUTO_FREE char *absolute = absolute_path(flag, path, err);
    if (!absolute)
        return NULL;
    const json_t *given = json_object_get(params, "workspace");
    const char *root = json_string_value(given ? given : json_object_get(params, "cwd"));
    AUTO_FREE char *workspace = root ? realpath(root, NULL) : NULL;
    const bool below = workspace && path_below(absolute, workspace);
    const char *inside = below ? absolute + strlen(workspace) : "";
    inside += strspn(inside, "/");
    const bool plain = *inside && *inside != '~' && climbs_only_at_start(absolute);
    return options_string(flag, plain ? inside : absolute, err);
}

static bool add_paths(const struct args *args, const char *flag, json_t *params, const char *key,
                      struct error *err)
{
    size_t position = 0;
    for (const char *path; (path = args_next(args, flag + 2, &position));)
        if (!append(params, key, grant_path(flag, path, params, err), err))
            return false;
    return true;
}

static bool add_publications(const struct args *args, json_t *network, struct error *err)
{
    size_t position = 0;
    for (const char *text; (text = args_next(args, "publish", &position));) {
        const size_t digits = strspn(text, "0123456789");
        json_t *entry = digits > 0 && digits <= 5 && !text[digits]
                            ? allocated(json_integer(strtol(text, NULL, 10)), err)
                            : options_string("--publish", text, err);
        if (!append(network, "publish", entry, err))
            return false;
    }
    return true;
}

static bool add_network(const struct args *args, json_t *params, struct error *err)
{
    const char *whole = args_value(args, "network");
    const bool listed =
        args_has(args, "allow-host") || args_has(args, "deny-host") || args_has(args, "publish");
    if (whole && strcmp(whole, "none") != 0 && strcmp(whole, "full") != 0)
        return USAGE(err, "--network is none or full, not '%s'; --allow-host grants one host",
                     whole);
    if (whole && listed)
        return USAGE(err,
                     "--network %s cannot be combined with --allow-host, --deny-host or "
                     "--publish; drop one or the other",
                     whole);
    if (!listed)
        return !whole || put(params, "network", options_string("--network", whole, err), err);
    json_t *network = allocated(json_pack("{s:[]}", "allow"), err);
    return put(params, "network", network, err) &&
           add_each(args, "--allow-host", network, "allow", err) &&
           add_each(args, "--deny-host", network, "deny", err) &&
           add_publications(args, network, err);
}

static bool add_limits(const struct args *args, json_t *params, struct error *err)
{
    static const struct {
        const char *flag, *key;
        bool (*read)(const struct args *args, const char *name, uint64_t *value, struct error *err);
    } limits[] = {{"memory", "memory", args_size},
                  {"processes", "processes", args_count},
                  {"cpu-time", "cpu_time", args_duration},
                  {"file-size", "file_size", args_size}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        uint64_t value = 0;
        if (!args_has(args, limits[i].flag))
            continue;
        if (!json_object_get(params, "limits"))
            json_object_set_new(params, "limits", json_object());
        if (!limits[i].read(args, limits[i].flag, &value, err) ||
            !put(json_object_get(params, "limits"), limits[i].key,
                 allocated(json_integer((json_int_t)value), err), err))
            return false;
    }
    return true;
}

static bool add_oversight(const struct args *args, json_t *params, struct error *err)
{
    const char *gate = args_value(args, "approval");
    return args_choice(args, "approval", "never|unsafe", err) &&
           (!gate || put(params, "approval", options_string("--approval", gate, err), err)) &&
           (!args_has(args, "explain") || put(params, "explain", json_true(), err));
}

static bool add_process(json_t *params, struct error *err)
{
    struct process_state state = {.umask = process_umask(), .nice = process_nice()};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        state.limits[resource] = process_limit(resource);
    return put(params, "process", allocated(caller_to_json(&state), err), err);
}

json_t *options_params(const struct args *args, struct error *err)
{
    AUTO_JSON json_t *params = allocated(json_object(), err);
    const bool complete =
        params && add_place(args, params, err) && add_environment(args, params, err) &&
        add_paths(args, "--allow-write", params, "allow_write", err) &&
        add_paths(args, "--allow-read", params, "allow_read", err) &&
        add_paths(args, "--deny-read", params, "deny_read", err) &&
        add_each(args, "--profile", params, "profile", err) && add_network(args, params, err) &&
        add_limits(args, params, err) && secret_flags_add(args, params, err) &&
        add_process(params, err) && add_oversight(args, params, err);
    return complete ? json_incref(params) : NULL;
}

bool options_add_command(const struct args *args, json_t *params, struct error *err)
{
    size_t position = 0;
    const char *script = args_next(args, "command", &position);
    if (script && (args->operand_count > 0 || args_next(args, "command", &position)))
        return USAGE(err, "give one -c STRING or one PROGRAM; quote the whole script after -c");
    if (script)
        return put(params, "command", options_string("the script", script, err), err);
    if (args->operand_count == 0)
        return USAGE(err, "a command is needed: -c STRING, or -- PROGRAM [ARG...]");
    for (size_t i = 0; i < args->operand_count; i++) {
        char what[48];
        snprintf(what, sizeof(what), "word %zu of the command", i + 1);
        if (!append(params, "command", options_string(what, args->operands[i], err), err))
            return false;
    }
    return true;
}

static bool check_not_fixed(const struct args *args, struct error *err)
{
    static const char *const fixed[] = {"workspace", "allow-write", "allow-read", "deny-read",
                                        "network",   "allow-host",  "deny-host",  "publish",
                                        "profile",   "explain",     "secret"};
    for (size_t i = 0; args_has(args, "in") && i < COUNT_OF(fixed); i++)
        if (args_has(args, fixed[i]))
            return USAGE(err,
                         "--%s cannot be used with --in, since an open sandbox cannot be "
                         "changed; give it to 'sbxctl open'",
                         fixed[i]);
    return true;
}

static bool add_switch(const struct args *args, const char *flag, json_t *params, const char *key,
                       bool value, struct error *err)
{
    return !args_has(args, flag) || put(params, key, json_boolean(value), err);
}

static bool add_undo(const struct args *args, json_t *params, struct error *err)
{
    if (args_has(args, "no-undo") && args_has(args, "undo-on-failure"))
        return USAGE(err, "give --no-undo or --undo-on-failure, not both");
    return add_switch(args, "no-undo", params, "undo", false, err) &&
           add_switch(args, "undo-on-failure", params, "undo_on_failure", true, err);
}

json_t *options_job(const struct args *args, struct error *err)
{
    uint64_t timeout_ms = 0;
    AUTO_JSON json_t *params = check_not_fixed(args, err) ? options_params(args, err) : NULL;
    const bool complete =
        params && options_add_command(args, params, err) && add_undo(args, params, err) &&
        args_duration(args, "timeout", &timeout_ms, err) &&
        put(params, "timeout", allocated(json_integer((json_int_t)timeout_ms), err), err);
    return complete ? json_incref(params) : NULL;
}

json_t *options_grants(const struct args *args, struct error *err)
{
    const char *cwd = args_value(args, "cwd");
    const char *workspace = args_value(args, "workspace");
    AUTO_JSON json_t *params = allocated(json_object(), err);
    /* The paths come before the place, so that they are sent in full. */
    const bool complete =
        params && add_paths(args, "--allow-write", params, "allow_write", err) &&
        add_paths(args, "--allow-read", params, "allow_read", err) &&
        add_each(args, "--profile", params, "profile", err) && add_network(args, params, err) &&
        add_switch(args, "last", params, "last", true, err) &&
        add_switch(args, "all", params, "all", true, err) &&
        (workspace ? put(params, "workspace", options_path("--workspace", workspace, err), err)
                   : put(params, "cwd", options_path("--cwd", cwd ? cwd : ".", err), err));
    return complete ? json_incref(params) : NULL;
}

static bool check_checkpoint(const struct args *args, struct error *err)
{
    size_t position = 0;
    for (const char *path; (path = args_next(args, "path", &position));)
        if (!*path)
            return USAGE(err, "--path needs a path, and it is empty");
    return args->operand_count <= 1 || USAGE(err, "give one ID; 'sbxctl history' lists them");
}

json_t *options_checkpoint(const struct args *args, struct error *err)
{
    const char *cwd = args_value(args, "cwd");
    const char *id = args->operands[0];
    const char *since = args_value(args, "since");
    AUTO_JSON json_t *params = check_checkpoint(args, err) ? allocated(json_object(), err) : NULL;
    const bool complete =
        params && put(params, "cwd", options_path("--cwd", cwd ? cwd : ".", err), err) &&
        (!id || put(params, "id", options_string("the ID", id, err), err)) &&
        (!since || put(params, "since", options_string("--since", since, err), err)) &&
        add_each(args, "--path", params, "path", err) &&
        add_switch(args, "stat", params, "stat", true, err) &&
        add_switch(args, "dry-run", params, "dry_run", true, err) &&
        add_switch(args, "force", params, "force", true, err);
    return complete ? json_incref(params) : NULL;
}
