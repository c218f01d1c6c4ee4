/* opencode, which takes its shell and its deny rules from settings in two variables. */
#include "client/agent/agent.h"
#include "client/ctl/ctl.h"
#include "src/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SETTINGS "OPENCODE_CONFIG_CONTENT"
#define PERMISSIONS "OPENCODE_PERMISSION"

/* With `attach`, commands run in a server that was started without sbx. `serve` and `web` offer an
 * API whose shell tool does not read SETTINGS. After `run`, such words are part of the prompt. */
static bool check_arguments(const struct launch *launch, struct error *err)
{
    bool prompt = false;
    for (char *const *next = launch->argv.items + 1; *next && strcmp(*next, "--") != 0; next++) {
        const char *word = *next;
        prompt |= strcmp(word, "run") == 0;
        const bool server =
            strcmp(word, "attach") == 0 || strcmp(word, "serve") == 0 || strcmp(word, "web") == 0;
        if ((server && !prompt) || strcmp(word, "--attach") == 0 ||
            text_starts_with(word, "--attach="))
            return error_set(err, ERROR_POLICY_DENIED,
                             "with `%s`, opencode can run commands in a shell that sbx does not "
                             "confine; leave it out, or use `sbxctl mcp`",
                             word);
    }
    return true;
}

/* Adds `more` to the JSON object in a variable. The user's own keys come first. */
static bool extend_variable(struct launch *launch, const char *name, json_t *more,
                            struct error *err)
{
    const char *old = launch_getenv(launch, name);
    AUTO_JSON json_t *value = old && *old ? json_loads(old, 0, NULL) : json_object();
    if (!json_is_object(value))
        return error_set(err, ERROR_INVALID_PARAMS,
                         "%s is not a JSON object; take out any comments, or unset it", name);
    AUTO_FREE char *text =
        json_object_update(value, more) == 0 ? json_dumps(value, JSON_COMPACT) : NULL;
    if (text)
        launch_setenv(launch, name, text);
    return (text && !launch->env.failed) || error_no_memory(err);
}

/* What opencode's rules are relative to: the top of the repository, or else "/". */
static char *find_worktree(const char *cwd)
{
    char *directory = strdup(cwd);
    while (directory) {
        AUTO_FREE char *git = path_join(directory, ".git");
        if ((git && access(git, F_OK) == 0) || !path_climb(directory))
            break;
    }
    return directory;
}

/* The last rule that matches wins, and a key keeps the place where the user first wrote it. "rea?"
 * and "edi?" match the same tools as "read" and "edit", but come last and replace nothing. */
static bool add_deny_rules(struct launch *launch, struct error *err)
{
    AUTO_FREE char *worktree = find_worktree(launch->cwd);
    AUTO_STRV struct strv patterns = {.failed = !worktree};
    for (size_t i = 0; worktree && i < launch->hidden.count; i++) {
        if (path_within(launch->cwd, launch->hidden.items[i]))
            continue;
        char *relative = path_relative(launch->hidden.items[i], worktree);
        if (relative)
            strv_addf(&patterns, "%s/*", relative);
        strv_adopt(&patterns, relative);
    }
    AUTO_JSON json_t *rules = json_object();
    for (size_t i = 0; i < patterns.count; i++) {
        AUTO_JSON json_t *key = json_text(patterns.items[i]);
        patterns.failed |= json_object_set_new(rules, json_string_value(key), json_text("deny"));
    }
    AUTO_JSON json_t *permissions = json_pack("{s:O, s:O}", "rea?", rules, "edi?", rules);
    return patterns.failed ? error_no_memory(err)
                           : extend_variable(launch, PERMISSIONS, permissions, err);
}

/* Runs `opencode debug config`, with its output in `path`. Its messages go to the user. */
static bool write_settings(const struct launch *launch, const char *path)
{
    char *const argv[] = {launch->argv.items[0], (char[]){"debug"}, (char[]){"config"}, NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return false;
    pid_t pid = 0;
    const bool started =
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, path, O_WRONLY, 0) == 0 &&
        posix_spawn(&pid, launch->program, &actions, NULL, argv, launch->env.items) == 0;
    posix_spawn_file_actions_destroy(&actions);
    int status = -1;
    while (started && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

/* An administrator's settings, an organisation's and plugins all come after SETTINGS, so opencode
 * is asked for the outcome. */
static bool check_shell(const struct launch *launch, const char *shell, struct error *err)
{
    AUTO_FREE char *path = launch_write(launch, "opencode-settings.json", "", err);
    if (!path)
        return false;
    AUTO_JSON json_t *settings =
        write_settings(launch, path) ? json_load_file(path, 0, NULL) : NULL;
    unlink(path);
    if (!settings)
        return error_set(err, ERROR_EXECUTION,
                         "cannot tell which shell opencode would use; run `opencode debug config`, "
                         "and repair what it reports");
    return strcmp(ctl_text(settings, "shell"), shell) == 0 ||
           error_set(err, ERROR_POLICY_DENIED,
                     "opencode would use the shell '%s' and not sbx's; take `shell` out of its "
                     "managed settings, or remove the plugin that sets it",
                     ctl_text(settings, "shell"));
}

/* Under the name bash, opencode also reads ~/.bashrc for the commands that the user types. */
static bool prepare(struct launch *launch, struct error *err)
{
    AUTO_FREE char *shell = path_join(launch->bin, "bash");
    if (!shell)
        return error_no_memory(err);
    AUTO_JSON json_t *settings = json_pack("{s:o}", "shell", json_text(shell));
    return check_arguments(launch, err) && extend_variable(launch, SETTINGS, settings, err) &&
           add_deny_rules(launch, err) && check_shell(launch, shell, err);
}

static const struct inside inside = {
    .keys =
        (const struct model_key[]){
            {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "x-api-key"},
            {"OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", NULL},
            {"GOOGLE_GENERATIVE_AI_API_KEY", NULL, "https://generativelanguage.googleapis.com",
             "x-goog-api-key"},
            {"OPENROUTER_API_KEY", NULL, "https://openrouter.ai", NULL},
            {"OPENCODE_API_KEY", NULL, "https://opencode.ai", "x-api-key"},
            {0}},
    .no_key = "for another provider, give --secret NAME@HOST",
    .config = (const struct login_file[]){{"XDG_CONFIG_HOME", ".config", "opencode"},
                                          {"XDG_DATA_HOME", ".local/share", "opencode"},
                                          {0}},
    .directories = (const char *const[]){"XDG_CONFIG_HOME=/config", "XDG_DATA_HOME=/data",
                                         "XDG_STATE_HOME=/state", NULL},
    .settings = (const char *const[]){"OPENCODE_DISABLE_AUTOUPDATE=1",
                                      "OPENCODE_DISABLE_MODELS_FETCH=1", NULL},
};

const struct agent agent_opencode = {
    .name = "opencode",
    .confined = "opencode's bash tool",
    .unconfined = "its file and web tools, formatters, language servers, plugins and MCP servers",
    .variables = (const char *const[]){"OPENCODE", "OPENCODE_TERMINAL", "AGENT", NULL},
    .logins =
        (const struct login_file[]){{"XDG_DATA_HOME", ".local/share", "opencode/auth.json"},
                                    {"XDG_DATA_HOME", ".local/share", "opencode/mcp-auth.json"},
                                    {0}},
    .inside = &inside,
    .prepare = prepare,
};
