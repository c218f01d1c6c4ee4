/* Gemini CLI, which runs the first `bash` on PATH, and takes deny rules from a policy file. */
#include "client/agent/agent.h"
#include "src/base/path.h"
#include "src/os/file.h"

#include <errno.h>
#include <regex.h>
#include <string.h>

#define SETTINGS_LIMIT ((size_t)4 << 20)

#ifdef __APPLE__
#define SYSTEM_DIRECTORY "/Library/Application Support/GeminiCli"
#else
#define SYSTEM_DIRECTORY "/etc/gemini-cli"
#endif

/* Gemini takes each variable that it lacks from the nearest .env, which a command can create. Its
 * switch for that is read only from settings files, and sbx changes none. So Node loads this first,
 * after a line that defines `trusted`, and Gemini's search finds no other .env. */
static const char env_filter[] =
    "const fs = require('fs'), path = require('path'), exists = fs.existsSync;\n"
    "fs.existsSync = (file) => (path.basename(String(file)) !== '.env' ||\n"
    "    trusted.includes(path.resolve(String(file)))) && exists(file);\n"
    "require('module').syncBuiltinESMExports();\n";

/* These start no conversation, and take no --admin-policy. */
static const char *const subcommands[] = {"mcp",   "extensions", "extension", "skills", "skill",
                                          "hooks", "hook",       "gemma",     "models", NULL};

/* Settings may hold comments, so they are searched as text, less the lines that start with //. */
#define SETTING(name, value) "^([^/]|/[^/]|://)*\"" name "\"[[:space:]]*:[[:space:]]*" value

static const struct conflict {
    const char *pattern, *problem;
} own_sandbox = {SETTING("sandbox", "(true|\"[^f0]|[{])"),
                 "turns on Gemini's own sandbox, inside which sbx cannot work; remove "
                 "tools.sandbox, or set GEMINI_SANDBOX=false"},
  tool_sandbox = {SETTING("toolSandboxing", "(true|\"[^f])"),
                  "turns on Gemini's own sandbox, inside which sbx cannot work; remove "
                  "security.toolSandboxing"},
  admin_policies = {SETTING("adminPolicyPaths", "[[]([[:space:]]*\"|[[:space:]]*$)"),
                    "names adminPolicyPaths, which sbx's own rules would replace; give those paths "
                    "with --admin-policy too"};

static const char *value_or(const struct launch *launch, const char *name, const char *otherwise)
{
    const char *value = launch_getenv(launch, name);
    return value && *value ? value : otherwise;
}

/* The first ARG that is `option`, or is `option` with "=VALUE". */
static const char *find_option(const struct launch *launch, const char *option)
{
    for (char *const *word = launch->argv.items + 1; *word && strcmp(*word, "--") != 0; word++)
        if (text_starts_with(*word, option) && strchr("=", (*word)[strlen(option)]))
            return *word;
    return NULL;
}

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB | REG_NEWLINE) != 0)
        return true;
    const bool found = regexec(&compiled, text, 0, NULL, 0) != REG_NOMATCH;
    regfree(&compiled);
    return found;
}

static bool check_settings_file(const struct launch *launch, const char *path, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (!file_read(path, SETTINGS_LIMIT, &text))
        return errno == ENOENT || errno == ENOTDIR ||
               error_set(err, ERROR_INVALID_PARAMS, "cannot check %s: %s; repair or remove it",
                         path, strerror(errno));
    const struct conflict *const conflicts[] = {
        *value_or(launch, "GEMINI_SANDBOX", "") ? NULL : &own_sandbox, &tool_sandbox,
        find_option(launch, "--admin-policy") ? NULL : &admin_policies};
    for (size_t i = 0; i < sizeof conflicts / sizeof conflicts[0]; i++)
        if (conflicts[i] && matches(conflicts[i]->pattern, buf_text(&text)))
            return error_set(err, ERROR_POLICY_DENIED, "%s %s", path, conflicts[i]->problem);
    return true;
}

static bool check_settings(const struct launch *launch, struct error *err)
{
    AUTO_STRV struct strv paths = {0};
    strv_addf(&paths, "%s/.gemini/settings.json", launch->cwd);
    strv_addf(&paths, "%s/.gemini/settings.json",
              value_or(launch, "GEMINI_CLI_HOME", value_or(launch, "HOME", "")));
    STRV_ADD(&paths,
             value_or(launch, "GEMINI_CLI_SYSTEM_SETTINGS_PATH", SYSTEM_DIRECTORY "/settings.json"),
             value_or(launch, "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
                      SYSTEM_DIRECTORY "/system-defaults.json"));
    for (size_t i = 0; i < paths.count; i++)
        if (!check_settings_file(launch, paths.items[i], err))
            return false;
    return !paths.failed || error_no_memory(err);
}

static bool check_own_sandbox(const struct launch *launch, struct error *err)
{
    const char *variable = value_or(launch, "GEMINI_SANDBOX", "false");
    const char *option = find_option(launch, "--sandbox");
    if (!option)
        option = find_option(launch, "-s");
    if (option && !strstr(option, "=false"))
        return error_set(err, ERROR_POLICY_DENIED,
                         "sbx cannot work inside Gemini's own sandbox; leave out %s", option);
    return strcmp(variable, "false") == 0 || strcmp(variable, "0") == 0 ||
           error_set(err, ERROR_POLICY_DENIED,
                     "sbx cannot work inside Gemini's own sandbox; unset GEMINI_SANDBOX");
}

/* A launcher that takes bash from PATH would start all of Gemini in the sandbox. */
static bool check_launcher(const struct launch *launch, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (!file_read(launch->program, 65536, &text) ||
        !text_starts_with(buf_text(&text), "#!/usr/bin/env bash"))
        return true;
    return error_set(err, ERROR_INVALID_PARAMS,
                     "%s is a launcher that needs the real bash; put the directory of the gemini "
                     "that it starts first on PATH",
                     launch->program);
}

/* Appends a regular expression for `path` as it is spelt inside a JSON string. */
static void append_literal(struct buf *out, const char *path)
{
    AUTO_JSON json_t *string = path ? json_text(path) : NULL;
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    out->failed |= !quoted;
    for (size_t i = 1; quoted && quoted[i + 1]; i++)
        buf_printf(out, "%s%c", strchr("\\^$.|?*+()[]{}", quoted[i]) ? "\\" : "", quoted[i]);
}

/* Rules are matched against a call's arguments as JSON. A JSON string is a TOML string too. */
static void append_rule(struct buf *out, const struct launch *launch, const char *path)
{
    AUTO_FREE char *relative = path_relative(path, launch->cwd);
    AUTO_BUF struct buf pattern = {0};
    buf_puts(&pattern, "\"(file_path|dir_path|include|include_pattern)\":(\\[[^\\]]*|)\"(");
    append_literal(&pattern, path);
    buf_puts(&pattern, "|([^\"]*/|)");
    append_literal(&pattern, relative);
    buf_puts(&pattern, ")[/\"]");
    AUTO_JSON json_t *string = pattern.failed ? NULL : json_text(pattern.data);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    out->failed |= !quoted;
    buf_printf(out,
               "[[rule]]\n"
               "toolName = [\"read_file\", \"read_many_files\", \"write_file\", \"replace\",\n"
               "            \"grep_search\", \"glob\", \"list_directory\"]\n"
               "argsPattern = %s\n"
               "decision = \"deny\"\n"
               "priority = 999\n"
               "denyMessage = \"sbx hides this path.\"\n\n",
               quoted ? quoted : "");
}

/* Gemini's tools keep plans and long output in ~/.gemini, and by themselves refuse the rest of it.
 */
static bool add_deny_rules(struct launch *launch, struct error *err)
{
    for (const char *const *name = subcommands; *name && launch->argv.count > 1; name++)
        if (strcmp(launch->argv.items[1], *name) == 0)
            return true;
    AUTO_BUF struct buf rules = {0};
    for (size_t i = 0; i < launch->hidden.count; i++) {
        const char *path = launch->hidden.items[i];
        if (strcmp(path_name(path), ".gemini") != 0 && !path_within(launch->cwd, path))
            append_rule(&rules, launch, path);
    }
    if (rules.failed)
        return error_no_memory(err);
    AUTO_FREE char *file = launch_write(launch, "gemini-policy.toml", buf_text(&rules), err);
    if (file)
        launch_prepend(launch, (const char *const[]){"--admin-policy", file, NULL});
    return file != NULL;
}

static bool filter_env_files(struct launch *launch, struct error *err)
{
    const char *home = value_or(launch, "GEMINI_CLI_HOME", value_or(launch, "HOME", "/"));
    const char *const places[][2] = {
        {home, ".gemini/.env"}, {home, ".env"}, {launch->workspace, ".gemini/.env"}};
    AUTO_STRV struct strv trusted = {0};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *path = path_join(places[i][0], places[i][1]);
        if (path && !launch_is_writable(launch, path))
            strv_adopt(&trusted, path_fold(path));
    }
    AUTO_JSON json_t *list = json_texts(&trusted);
    AUTO_FREE char *text = json_dumps(list, JSON_ENSURE_ASCII);
    AUTO_BUF struct buf script = {.failed = !text || trusted.failed};
    buf_printf(&script, "const trusted = %s;\n%s", text ? text : "", env_filter);
    if (script.failed)
        return error_no_memory(err);
    AUTO_FREE char *file = launch_write(launch, "gemini-env.cjs", script.data, err);
    if (!file)
        return false;
    AUTO_BUF struct buf options = {0};
    buf_puts(&options, "--require \"");
    for (const char *at = file; *at; at++)
        buf_printf(&options, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    buf_printf(&options, "\" %s", value_or(launch, "NODE_OPTIONS", ""));
    launch_setenv(launch, "NODE_OPTIONS", buf_text(&options));
    return !options.failed || error_no_memory(err);
}

static bool prepare(struct launch *launch, struct error *err)
{
    if (strpbrk(launch->directory, ":,"))
        return error_set(err, ERROR_INVALID_PARAMS,
                         "Gemini cannot be given %s, which holds a colon or a comma; set "
                         "XDG_STATE_HOME to a path without them",
                         launch->directory);
    if (!check_launcher(launch, err) || !check_own_sandbox(launch, err) ||
        !check_settings(launch, err) || !add_deny_rules(launch, err) ||
        !filter_env_files(launch, err))
        return false;
    AUTO_BUF struct buf search = {0};
    buf_printf(&search, "%s:%s", launch->bin, value_or(launch, "PATH", "/usr/bin:/bin"));
    launch_setenv(launch, "PATH", buf_text(&search));
    launch_setenv(launch, "GEMINI_SANDBOX", "false");
    return !search.failed || error_no_memory(err);
}

/* Gemini puts each command in a frame that writes the pids of its background jobs to a file in the
 * host's /tmp. The frame is taken off, so Gemini never learns a pid, which on the host would be
 * another process's. The model can use them in its next command, so it finds them in the output. */
#define FRAME_GUARD "shopt -u promptvars nullglob extglob nocaseglob dotglob; "
#define FRAME_FILE "_bgpids_file="
#define FRAME_OPEN "\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n"
#define FRAME_CLOSE "\n)\n__code=$?\nexit $__code"
#define SHOW_PIDS "trap 'for p in $(jobs -p); do echo \"Background PID: $p\"; done' EXIT; "

static bool before(struct shell_call *call, struct error *err)
{
    json_object_del(call->env, "NODE_OPTIONS"); /* the sandbox has the user's, without env_filter */
    if (!call->script || !text_starts_with(call->script, FRAME_GUARD FRAME_FILE))
        return true;
    const char *open = strstr(call->script, FRAME_OPEN);
    const char *command = open ? open + strlen(FRAME_OPEN) : "";
    const size_t length = strlen(command), tail = strlen(FRAME_CLOSE);
    if (length < tail || strcmp(command + length - tail, FRAME_CLOSE) != 0)
        return true;
    AUTO_BUF struct buf script = {0};
    if (matches("[^&>|]&([^&>]|$)", command))
        buf_puts(&script, SHOW_PIDS);
    buf_append(&script, command, length - tail);
    call->script = call->context = buf_take(&script);
    return call->script || error_no_memory(err);
}

static void after(struct shell_call *call, const char *report)
{
    (void)report;
    free(call->context);
}

/* The last five are for hooks, which Gemini runs with the same bash. */
static const char *const variables[] = {
    "GEMINI_CLI",         "GIT_CONFIG_*",      "GIT_ASKPASS",        "SSH_ASKPASS",
    "GH_PROMPT_DISABLED", "GCM_INTERACTIVE",   "GEMINI_PROJECT_DIR", "GEMINI_PLANS_DIR",
    "GEMINI_CWD",         "GEMINI_SESSION_ID", "CLAUDE_PROJECT_DIR", NULL};

static const struct inside inside = {
    .keys =
        (const struct model_key[]){{"GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL",
                                    "https://generativelanguage.googleapis.com", "x-goog-api-key"},
                                   {0}},
    .no_key = "a Google login works only without --inside",
    .directories = (const char *const[]){"GEMINI_CLI_HOME=", NULL},
    .settings = (const char *const[]){"GEMINI_SANDBOX=false", NULL},
    .variables = (const char *const[]){"GEMINI_MODEL", "GEMINI_CLI_TRUST_WORKSPACE", NULL},
    .prelude = "d=$GEMINI_CLI_HOME/.gemini; mkdir -p \"$d\"; [ -e \"$d/settings.json\" ] || echo '"
               "{\"security\":{\"auth\":{\"selectedType\":\"gemini-api-key\"}},"
               "\"general\":{\"enableAutoUpdate\":false},"
               "\"privacy\":{\"usageStatisticsEnabled\":false}}' >\"$d/settings.json\"",
};

const struct agent agent_gemini = {
    .name = "gemini",
    .confined = "Gemini CLI's shell tool and hooks",
    .unconfined = "its file and web tools, and MCP servers",
    .variables = variables,
    .logins = (const struct login_file[]){{"GEMINI_CLI_HOME", ".", ".gemini"}, {0}},
    .inside = &inside,
    .prepare = prepare,
    .before = before,
    .after = after,
};
