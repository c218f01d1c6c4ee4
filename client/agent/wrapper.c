/* sbx-bash: takes bash's arguments, and runs bash with them in a sandbox. That is the session's if
 * it was started through a link in a session's directory, and otherwise one for this command. */
#include "client/agent/agent.h"
#include "client/agent/child.h"
#include "client/agent/state.h"
#include "client/agent/verb-agent.h"
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/verb-exec.h"
#include "client/ctl/verbs.h"
#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/policy/credentials.h"
#include "src/policy/environment.h"
#include "src/policy/toolchain.h"

#include <string.h>
#include <unistd.h>

extern char **environ;

/* What agents set so that tools do not wait for a person. */
static const char *const common_variables[] = {
    "PAGER",           "GIT_PAGER",           "GH_PAGER", "MANPAGER", "EDITOR",
    "VISUAL",          "GIT_EDITOR",          "COLUMNS",  "LINES",    "AI_AGENT",
    "DEBIAN_FRONTEND", "GIT_TERMINAL_PROMPT", NULL};

struct wrapper {
    char *directory; /* NULL without a session, like the next two */
    json_t *session;
    const struct agent *agent;
    struct shell_call call;
};

static void wrapper_free(struct wrapper *wrapper)
{
    free(wrapper->directory);
    free(wrapper->call.worktree);
    json_decref(wrapper->session);
    strv_free(&wrapper->call.options);
    strv_free(&wrapper->call.operands);
    json_decref(wrapper->call.env);
    json_decref(wrapper->call.params);
}

/* A login shell's name starts with a dash. */
bool wrapper_is_called(const char *argv0)
{
    const char *name = path_name(argv0 + (argv0[0] == '-'));
    return strcmp(name, WRAPPER_NAME) == 0 || strcmp(name, WRAPPER_ZSH_NAME) == 0 ||
           strcmp(name, "bash") == 0;
}

/* A session's link is never taken for a plain wrapper, whose sandbox could be the wider one. */
static bool find_session(struct wrapper *wrapper, const char *name, struct error *err)
{
    AUTO_FREE char *path = strchr(name, '/') ? dirs_absolute(name) : child_find(name);
    if (!path || !path_climb(path) || (strcmp(path_name(path), "bin") == 0 && !path_climb(path)) ||
        !text_starts_with(path_name(path), STATE_PREFIX))
        return true;
    wrapper->session = state_load(path, err);
    if (!wrapper->session)
        return false;
    wrapper->call.directory = wrapper->directory = strdup(path);
    wrapper->call.workspace = ctl_text(wrapper->session, "workspace");
    wrapper->call.base = json_object_get(json_object_get(wrapper->session, "open"), "env");
    wrapper->agent = agent_find(ctl_text(wrapper->session, "agent"));
    return wrapper->directory || error_no_memory(err);
}

/* How many of the following words are values of this option. */
static size_t values_taken(const char *option)
{
    if (option[1] == '-')
        return strcmp(option, "--rcfile") == 0 || strcmp(option, "--init-file") == 0;
    size_t count = 0;
    for (; *option; option++)
        count += *option == 'o' || *option == 'O';
    return count;
}

/* As in bash, the script of -c is the first word that is not an option. */
static void split_arguments(char *const *words, struct shell_call *call)
{
    bool has_script = false;
    for (bool ended = false; !ended && *words && (**words == '-' || **words == '+');) {
        const char *option = *words++;
        ended = strcmp(option, "--") == 0 || strcmp(option, "-") == 0;
        has_script |= option[1] != '-' && strchr(option, 'c');
        strv_add(&call->options, option);
        for (size_t left = values_taken(option); left > 0 && *words; left--)
            strv_add(&call->options, *words++);
    }
    if (has_script && *words)
        call->script = *words++;
    strv_add_array(call->script ? &call->operands : &call->options, (const char *const *)words);
}

static bool is_wrapper(const char *path, const char *self)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return real && self && strcmp(real, self) == 0;
}

/* Inside the sandbox, `bash` must be the real one. */
static char *path_without_wrapper(const char *search)
{
    AUTO_FREE char *self = dirs_self();
    AUTO_FREE char *list = launch_restore_path(search);
    AUTO_BUF struct buf kept = {.failed = !list};
    char *rest = list;
    bool first = true;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *bash = path_join(*directory ? directory : ".", "bash");
        if (bash && access(bash, X_OK) == 0 && is_wrapper(bash, self))
            continue;
        buf_printf(&kept, "%s%s", first ? "" : ":", directory);
        first = false;
    }
    return buf_take(&kept);
}

/* The allocated value that the command should have, or NULL if the variable is not passed on. */
static char *value_to_pass(const struct wrapper *wrapper, const char *entry, const char *name)
{
    const char *value = entry + strlen(name) + 1;
    if (strcmp(name, "PATH") == 0)
        return path_without_wrapper(value);
    if (strcmp(name, LAUNCH_GIT_VARIABLE) == 0)
        return NULL;
    if (strcmp(name, "SHELL") == 0 && wrapper_is_called(value))
        return wrapper->session ? NULL : strdup("/bin/bash");
    const bool listed = agent_lists(common_variables, name) ||
                        (wrapper->agent && agent_lists(wrapper->agent->variables, name));
    return environment_allows(name, strlen(name)) || toolchain_passes(entry) ||
                   (listed && credentials_are_absent(value))
               ? strdup(value)
               : NULL;
}

/* What the sandbox was opened with is not sent again, and what --env and --unset said stands. */
static bool collect_variables(struct wrapper *wrapper, struct error *err)
{
    const json_t *base = wrapper->call.base;
    const json_t *fixed = wrapper->call.fixed = json_object_get(wrapper->session, "fixed");
    for (char **entry = environ; *entry; entry++) {
        AUTO_FREE char *name = strndup(*entry, strcspn(*entry, "="));
        if (!name)
            return error_no_memory(err);
        const bool open = (*entry)[strlen(name)] == '=' && !json_object_get(fixed, name);
        AUTO_FREE char *value = open ? value_to_pass(wrapper, *entry, name) : NULL;
        if (!value || (json_object_get(base, name) && strcmp(ctl_text(base, name), value) == 0))
            continue;
        if (json_object_set_new(wrapper->call.env, name, json_string(value)) != 0)
            return error_set(err, ERROR_INVALID_PARAMS,
                             "the variable %s is not valid UTF-8; change or unset it", name);
    }
    return true;
}

/* The words that `sbxctl exec` would be given. A plain -c goes as a script, which the classifier
 * and the history understand. */
static void spell_exec(const struct wrapper *wrapper, const char *sandbox, struct strv *words)
{
    const struct shell_call *call = &wrapper->call;
    size_t index = 0;
    const json_t *flag = NULL;
    json_array_foreach (json_object_get(wrapper->session, "flags"), index, flag)
        strv_add(words, json_is_string(flag) ? json_string_value(flag) : "");
    if (sandbox)
        STRV_ADD(words, "--in", sandbox, "--cwd", ".");
    if (call->script && call->operands.count == 0 && call->options.count == 1 &&
        strcmp(call->options.items[0], "-c") == 0) {
        STRV_ADD(words, "-c", call->script);
        return;
    }
    STRV_ADD(words, "--", "bash");
    strv_extend(words, &call->options);
    if (call->script)
        strv_add(words, call->script);
    strv_extend(words, &call->operands);
}

static void run_in_session(const char *directory, struct sbx_client *client, json_t *params,
                           const struct session_options *options, struct session_outcome *outcome)
{
    session_run_with(client, params, options, outcome);
    if (!directory || !outcome->sandbox_lost || outcome->ended_by.number != 0)
        return;
    AUTO_FREE char *renewed =
        state_renew(directory, ctl_text(params, "sandbox"), client, &outcome->error);
    if (renewed && json_object_set_new(params, "sandbox", json_string(renewed)) == 0)
        session_run_with(client, params, options, outcome);
}

static json_t *make_params(const struct wrapper *wrapper, const struct args *args,
                           struct error *err)
{
    AUTO_JSON json_t *params = options_job(args, err);
    if (!params || !exec_add_streams(args, params, err))
        return NULL;
    if (json_object_update(json_object_get(params, "env"), wrapper->call.env) == 0 &&
        json_object_update(params, wrapper->call.params) == 0)
        return json_incref(params);
    error_no_memory(err);
    return NULL;
}

static int run(const struct wrapper *wrapper, char **report)
{
    struct error err;
    CLEANUP(args_free) struct args args = {0};
    const char *worktree = wrapper->call.worktree;
    AUTO_FREE char *other = worktree ? state_worktree(wrapper->directory, worktree, &err) : NULL;
    const char *directory = worktree ? other : wrapper->directory;
    AUTO_FREE char *sandbox = directory ? state_read(directory, STATE_SANDBOX, &err) : NULL;
    if (wrapper->session && !sandbox)
        return ctl_refuse(&args, &err);
    AUTO_STRV struct strv words = {0};
    spell_exec(wrapper, sandbox, &words);
    const bool parsed =
        words.failed ? error_no_memory(&err) : args_parse(&verb_exec, words.items, &args, &err);
    AUTO_JSON json_t *params = parsed ? make_params(wrapper, &args, &err) : NULL;
    if (!params)
        return ctl_refuse(&args, &err);
    const struct session_options options = {.diagnose = !args_has(&args, "quiet"),
                                            .marker = wrapper->call.marker};
    for (int attempts = 1;; attempts++) {
        struct session_outcome outcome;
        AUTO_CLIENT struct sbx_client *client = ctl_connect(&args, true, &outcome.error);
        if (!client)
            return ctl_fail(&args, &outcome.error);
        run_in_session(directory, client, params, &options, &outcome);
        if (exec_may_retry(client, &outcome, attempts))
            continue;
        *report = outcome.report;
        const int status = exec_report(&args, params, &outcome);
        json_decref(outcome.result);
        json_decref(outcome.diagnosis);
        return status;
    }
}

int wrapper_main(char *const *argv)
{
    struct error err;
    CLEANUP(wrapper_free)
    struct wrapper wrapper = {.call = {.env = json_object(), .params = json_object()}};
    const bool login = argv[0][0] == '-';
    if (login)
        strv_add(&wrapper.call.options, "--login");
    split_arguments(argv + 1, &wrapper.call);
    const bool ready =
        find_session(&wrapper, argv[0] + login, &err) && collect_variables(&wrapper, &err) &&
        (!wrapper.agent || !wrapper.agent->before || wrapper.agent->before(&wrapper.call, &err));
    if (!ready)
        return ctl_refuse(&(struct args){0}, &err);
    AUTO_FREE char *report = NULL;
    const int status = wrapper.call.answered ? EXIT_SUCCESS : run(&wrapper, &report);
    if (wrapper.agent && wrapper.agent->after)
        wrapper.agent->after(&wrapper.call, report);
    return status;
}
