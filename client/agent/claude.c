/* Starts Claude Code. It takes its shell from a variable, which each of its settings files could
 * set again, and silently uses its own shell if that one is missing. */
#include "client/agent/claude.h"

#include "client/agent/state.h"
#include "client/ctl/ctl.h"
#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/os/file.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#define REFUSE(err, ...) error_set(err, ERROR_POLICY_DENIED, __VA_ARGS__)
#define SHELL_VARIABLE "CLAUDE_CODE_SHELL"
#define SETTINGS_MAX (64 * MIB)

static const char *const managed_files[] = {
    "/etc/claude-code/managed-settings.json",
    "/etc/claude-code/managed-settings.d/*.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.d/*.json",
};

/* These switch off the other ways in which it would run a command. */
static const struct {
    const char *name, *value;
} pinned[] = {
    {"CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS", "1"},
    {"CLAUDE_CODE_DISABLE_SHELL_HEAD_START", "1"},
    {"CLAUDE_CODE_DISABLE_AGENT_VIEW", "1"}, /* its background sessions outlive the wrapper */
    {"CLAUDE_CODE_USE_POWERSHELL_TOOL", "0"},
};

/* With these, another process runs the session, or other settings win. */
static const char *const refused_arguments[] = {
    "--bg",          "--background",      "--tmux", "--desktop", "--cloud",
    "--environment", "--managed-settings"};
static const char *const refused_commands[] = {"agents", "attach", "respawn"};

static json_t *parse(const char *text, json_error_t *problem)
{
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    return text[strspn(text, " \t\r\n")] ? json_loads(text, JSON_ALLOW_NUL, problem)
                                         : json_object();
}

/* Only managed settings rank above those that are passed here. */
static bool check_settings(const json_t *settings, const char *source, bool managed,
                           struct error *err)
{
    const json_t *env = json_object_get(settings, "env");
    if (json_object_get(env, SHELL_VARIABLE))
        return REFUSE(
            err, "%s sets " SHELL_VARIABLE ", which would replace sbx's shell; remove it there",
            source);
    if (!managed)
        return true;
    for (size_t i = 0; i < COUNT_OF(pinned); i++)
        if (json_object_get(env, pinned[i].name) &&
            strcmp(ctl_text(env, pinned[i].name), pinned[i].value) != 0)
            return REFUSE(err, "%s sets %s, which lets commands pass sbx by; remove it there",
                          source, pinned[i].name);
    if (json_is_true(json_object_get(settings, "allowManagedPermissionRulesOnly")))
        ctl_say("%s allows only its own permission rules, so the file tools can read hidden paths",
                source);
    return !json_is_true(json_object_get(json_object_get(settings, "sandbox"), "enabled")) ||
           REFUSE(err,
                  "%s turns on Claude Code's own sandbox, from which sbx cannot be reached; remove "
                  "sandbox.enabled there",
                  source);
}

static bool check_file(const char *directory, const char *name, bool managed, struct error *err)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_BUF struct buf text = {0};
    if (!path)
        return error_no_memory(err);
    if (!file_read(path, SETTINGS_MAX, &text))
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES ||
               REFUSE(err, "cannot read %s, which could replace sbx's shell: %s", path,
                      strerror(errno));
    json_error_t problem = {0};
    AUTO_JSON json_t *settings = parse(buf_text(&text), &problem);
    if (settings)
        return check_settings(settings, path, managed, err);
    return (!managed && !strstr(buf_text(&text), SHELL_VARIABLE)) ||
           REFUSE(err, "%s could replace sbx's shell, and is not valid JSON; mend line %d: %s",
                  path, problem.line, problem.text);
}

static bool check_managed(const char *pattern, struct error *err)
{
    glob_t found = {0};
    bool fine = true;
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; fine && i < found.gl_pathc; i++)
            fine = check_file("/", found.gl_pathv[i], true, err);
    globfree(&found);
    return fine;
}

static bool check_files(const struct launch *launch, const char *home, const char *config,
                        struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(managed_files); i++)
        if (!check_managed(managed_files[i], err))
            return false;
    AUTO_FREE char *project = strdup(launch->cwd);
    if (!project)
        return error_no_memory(err);
    do {
        if (!check_file(project, ".claude/settings.json", false, err) ||
            !check_file(project, ".claude/settings.local.json", false, err))
            return false;
    } while (path_climb(project));
    return check_file(config, "remote-settings.json", true, err) &&
           check_file(config, "settings.json", false, err) &&
           check_file(config, ".claude.json", false, err) &&
           check_file(home, ".claude.json", false, err);
}

/* Claude Code writes and sources files in these places, unconfined. */
static bool check_places(const struct launch *launch, const char *config, struct error *err)
{
    const char *temp = launch_getenv(launch, "CLAUDE_CODE_TMPDIR");
    temp = temp && *temp ? temp : launch_getenv(launch, "TMPDIR");
    AUTO_STRV struct strv places = {0};
    strv_addf(&places, "%s/shell-snapshots", config);
    strv_addf(&places, "%s/settings.json", config);
    strv_addf(&places, "%s/claude-%u", temp && *temp ? temp : "/tmp", (unsigned)getuid());
    for (size_t i = 0; i < places.count; i++)
        if (launch_is_writable(launch, places.items[i]))
            return REFUSE(
                err,
                "commands could write %s, which Claude Code trusts outside the sandbox; "
                "drop that grant, or move it with CLAUDE_CONFIG_DIR or CLAUDE_CODE_TMPDIR",
                places.items[i]);
    return !places.failed || error_no_memory(err);
}

/* The value of --settings is JSON, or a file of it. */
static json_t *load_given(const char *value, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    const bool inline_json = value[strspn(value, " \t\r\n")] == '{';
    if (!inline_json && !file_read(value, SETTINGS_MAX, &text)) {
        error_format(err, ERROR_INVALID_PARAMS, "cannot read --settings %s: %s", value,
                     strerror(errno));
        return NULL;
    }
    json_error_t problem = {.line = 1, .text = "it is a list"};
    AUTO_JSON json_t *settings = parse(inline_json ? value : buf_text(&text), &problem);
    if (json_is_object(settings))
        return check_settings(settings, "--settings", false, err) ? json_incref(settings) : NULL;
    error_format(err, ERROR_INVALID_PARAMS, "--settings is not a JSON object; mend line %d: %s",
                 problem.line, problem.text);
    return NULL;
}

/* An option's "=VALUE" is ignored. */
static bool is_among(const char *word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(word, names[i]) && strcspn(word, "=") == strlen(names[i]))
            return true;
    return false;
}

/* Only the last --settings counts, so the user's is taken out of the ARGs and merged. */
static bool take_arguments(struct strv *argv, json_t **settings, struct error *err)
{
    for (size_t i = 1; i < argv->count && strcmp(argv->items[i], "--") != 0;) {
        const char *word = argv->items[i];
        if (is_among(word, refused_arguments, COUNT_OF(refused_arguments)) ||
            (i == 1 && is_among(word, refused_commands, COUNT_OF(refused_commands))))
            return REFUSE(err, "with %s, Claude Code may not use sbx's shell; leave it out", word);
        const bool apart = strcmp(word, "--settings") == 0 && i + 1 < argv->count;
        if (!apart && !text_starts_with(word, "--settings=")) {
            i++;
            continue;
        }
        json_decref(*settings);
        *settings = load_given(apart ? argv->items[i + 1] : strchr(word, '=') + 1, err);
        if (!*settings)
            return false;
        strv_remove(argv, i);
        if (apart)
            strv_remove(argv, i);
    }
    return true;
}

/* A rule holds a gitignore pattern, in which "?" can stand for any character that is special. */
static void put_pattern(struct buf *out, const char *path)
{
    for (; *path; path++)
        buf_printf(out, "%c", strchr("*[]()\\\n", *path) ? '?' : *path);
}

static void deny(struct strv *rules, const char *tool, const char *directory, const char *pattern,
                 const char *rest)
{
    AUTO_BUF struct buf rule = {0};
    buf_printf(&rule, "%s(/", tool);
    put_pattern(&rule, directory);
    buf_puts(&rule, pattern);
    put_pattern(&rule, rest);
    buf_putc(&rule, ')');
    strv_adopt(rules, buf_take(&rule));
}

static void list_rules(const struct launch *launch, const char *config, struct strv *rules)
{
    static const char *const tools[] = {"Read", "Edit"};
    AUTO_FREE char *real = realpath(config, NULL);
    /* It keeps long output and its memory there, and reads them back with its file tools. */
    AUTO_FREE char *own = path_join(real ? real : config, "projects");
    for (size_t i = 0; own && i < launch->hidden.count; i++) {
        const char *path = launch->hidden.items[i];
        for (size_t k = 0; strcmp(path, own) != 0 && k < COUNT_OF(tools); k++) {
            deny(rules, tools[k], path, "", "");
            if (path_below(path, launch->workspace))
                deny(rules, tools[k], launch->workspace, "/.claude/worktrees/*",
                     path + strlen(launch->workspace));
        }
    }
    deny(rules, "Edit", config, "/settings*.json", "");
    deny(rules, "Edit", config, "/remote-settings.json", "");
    deny(rules, "Edit", "", "/**/.claude/settings*.json", "");
    rules->failed |= !own;
}

/* The member, made if it is missing. */
static json_t *member(json_t *object, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, make());
    return json_object_get(object, key);
}

static bool pin(struct launch *launch, json_t *settings, const char *name, const char *value)
{
    launch_setenv(launch, name, value);
    return json_object_set_new(member(settings, "env", json_object), name, json_string(value)) == 0;
}

static bool add_settings(struct launch *launch, const char *config, const char *shell,
                         json_t *settings, struct error *err)
{
    AUTO_STRV struct strv rules = {0};
    list_rules(launch, config, &rules);
    AUTO_JSON json_t *added = json_texts(&rules);
    json_t *denied = member(member(settings, "permissions", json_object), "deny", json_array);
    bool complete = !rules.failed && json_array_extend(denied, added) == 0 &&
                    json_object_set_new(member(settings, "sandbox", json_object), "enabled",
                                        json_false()) == 0 &&
                    pin(launch, settings, SHELL_VARIABLE, shell);
    for (size_t i = 0; complete && i < COUNT_OF(pinned); i++)
        complete = pin(launch, settings, pinned[i].name, pinned[i].value);
    AUTO_FREE char *text = complete ? json_dumps(settings, JSON_INDENT(2)) : NULL;
    if (!text)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "cannot add to --settings; its env, permissions and sandbox must be "
                         "objects, and permissions.deny a list");
    AUTO_FREE char *path = launch_write(launch, "settings.json", text, err);
    if (path)
        launch_prepend(launch, (const char *const[]){"--settings", path, NULL});
    return path != NULL;
}

/* Claude Code writes its scripts for zsh if its shell's path has that word in it. */
static char *choose_wrapper(const struct launch *launch, struct error *err)
{
    const char *own = launch_getenv(launch, SHELL_VARIABLE);
    own = own && *own ? own : launch_getenv(launch, "SHELL");
    const bool zsh =
        own && own[0] == '/' && strcmp(path_name(own), "zsh") == 0 && access(own, X_OK) == 0;
    AUTO_FREE char *note = zsh ? launch_write(launch, CLAUDE_ZSH_FILE, own, err) : NULL;
    if (zsh && !note)
        return NULL;
    char *wrapper = path_join(launch->directory, zsh ? WRAPPER_ZSH_NAME : WRAPPER_NAME);
    if (wrapper && (!zsh || symlink(launch->sbxctl, wrapper) == 0))
        return wrapper;
    error_format(err, ERROR_EXECUTION, "cannot make the wrapper in %s: %s", launch->directory,
                 strerror(errno));
    free(wrapper);
    return NULL;
}

static bool prepare(struct launch *launch, struct error *err)
{
    const char *moved = launch_getenv(launch, "CLAUDE_CONFIG_DIR");
    AUTO_FREE char *home = dirs_home();
    AUTO_FREE char *config = moved && *moved ? dirs_absolute(moved)
                             : home          ? path_join(home, ".claude")
                                             : NULL;
    if (!home || !config)
        return REFUSE(err, "cannot find Claude Code's settings; set HOME");
    AUTO_FREE char *shell = choose_wrapper(launch, err);
    if (!shell)
        return false;
    if (access(shell, X_OK) != 0)
        return REFUSE(err, "cannot run %s, so Claude Code would use its own shell: %s", shell,
                      strerror(errno));
    AUTO_FREE char *plan = json_dumps(launch->plan, JSON_COMPACT);
    if (!plan)
        return error_no_memory(err);
    AUTO_JSON json_t *settings = json_object();
    return state_write(launch->directory, CLAUDE_PLAN_FILE, plan, err) &&
           take_arguments(&launch->argv, &settings, err) &&
           check_files(launch, home, config, err) && check_places(launch, config, err) &&
           add_settings(launch, config, shell, settings, err);
}

/* Given a key in its variable, Claude Code would ask at each start whether to use it, since each
 * stand-in is new. So the prelude moves it, and apiKeyHelper prints it. */
static bool prepare_inside(struct launch *launch, const struct model_key *key, const char *url,
                           struct error *err)
{
    (void)url;
    AUTO_JSON json_t *settings = json_object();
    if (!take_arguments(&launch->argv, &settings, err))
        return false;
    int failed =
        json_object_set_new(member(settings, "sandbox", json_object), "enabled", json_false());
    if (key->header && !json_object_get(settings, "apiKeyHelper"))
        failed |= json_object_set_new(settings, "apiKeyHelper",
                                      json_string("printenv SBX_CLAUDE_API_KEY"));
    AUTO_FREE char *text = failed ? NULL : json_dumps(settings, JSON_COMPACT);
    if (!text)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "cannot add to --settings; its sandbox must be an object");
    launch_prepend(launch, (const char *const[]){"--settings", text, NULL});
    return true;
}

#define API "ANTHROPIC_BASE_URL", "https://api.anthropic.com"

static const struct inside inside = {
    .keys = (const struct model_key[]){{"ANTHROPIC_API_KEY", API, "x-api-key"},
                                       {"ANTHROPIC_AUTH_TOKEN", API, NULL},
                                       {"CLAUDE_CODE_OAUTH_TOKEN", API, NULL},
                                       {0}},
    .no_key = "`claude setup-token` prints a CLAUDE_CODE_OAUTH_TOKEN for a subscription",
    .config = (const struct login_file[]){{"CLAUDE_CONFIG_DIR", ".claude", "."}, {0}},
    .directories = (const char *const[]){"CLAUDE_CONFIG_DIR=", NULL},
    .settings =
        (const char *const[]){"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
                              "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1", NULL},
    .variables = (const char *const[]){"ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_*", NULL},
    /* The questions of a first start end in a login, which needs other hosts. */
    .prelude = "f=$CLAUDE_CONFIG_DIR/.claude.json; "
               "[ -e \"$f\" ] || echo '{\"hasCompletedOnboarding\":true}' >\"$f\"; "
               "export SBX_CLAUDE_API_KEY=\"${ANTHROPIC_API_KEY-}\"; unset ANTHROPIC_API_KEY",
    .prepare = prepare_inside,
};

const struct agent agent_claude = {
    .name = "claude",
    .confined = "Claude Code's Bash and Monitor tools",
    .unconfined = "its file tools (which are denied the hidden paths), web tools, hooks and MCP "
                  "servers",
    .variables = (const char *const[]){"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT",
                                       "CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_SESSION_ID",
                                       "CLAUDE_EFFORT", "COREPACK_ENABLE_AUTO_PIN", NULL},
    .logins = (const struct login_file[]){{"CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"},
                                          {"CLAUDE_CONFIG_DIR", ".", ".claude.json"},
                                          {0}},
    .inside = &inside,
    .prepare = prepare,
    .before = claude_before,
    .after = claude_after,
};
