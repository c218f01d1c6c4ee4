/* Codex takes its shell from the password database, so no wrapper can stand in for it. It does send
 * every process and file call to a program named in environments.toml: the relay. */
#include "client/agent/codex.h"

#include "client/agent/agent.h"
#include "client/agent/child.h"
#include "client/agent/state.h"
#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/os/dirs.h"
#include "src/os/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define ENVIRONMENTS "environments.toml"
#define VERSION_PREFIX "codex-cli "
#define VERSION_CHECKED "sbx-checked-version"
#define TESTED_MINOR 177 /* of 0.177 */

/* The same for every session, so that they can share a home. Without a local environment, Codex
 * has nothing to fall back on. */
static const char environments[] =
    "default = \"sbx\"\n"
    "include_local = false\n\n"
    "[[environments]]\n"
    "id = \"sbx\"\n"
    "program = \"/bin/sh\"\n"
    "args = [\"-c\", 'exec \"$SBX_CODEX_RELAY\" \"$SBX_CODEX_PROGRAM\"']\n";

static const char *const refused_commands[] = {
    "agents", "app",   "app-server", "cloud",  "debug",   "exec-server",    "login",
    "logout", "queue", "mcp-server", "update", "sandbox", "remote-control", NULL,
};

static const struct {
    const char *flag, *because;
} refused_flags[] = {
    {"--ignore-user-config", "makes Codex use its own shell"},
    {"--remote", "runs commands in another Codex"},
    {"--cloud", "runs commands in another Codex"},
    {"--approve-for-me", "turns on Codex's own sandbox, which cannot run inside sbx"},
    {"--worktree", "moves Codex out of the workspace"},
};

static const char *const flags_with_value[] = {
    "-c",
    "--config",
    "-i",
    "--image",
    "-m",
    "--model",
    "-p",
    "--profile",
    "--sandbox",
    "-s",
    "--add-dir",
    "--enable",
    "--disable",
    "-C",
    "--cd",
    "--env",
    "-a",
    "--ask-for-approval",
    "--local-provider",
    NULL,
};

static bool is_among(const char *const *list, const char *word)
{
    for (; *list; list++)
        if (strcmp(*list, word) == 0)
            return true;
    return false;
}

static bool is_flag(const char *word, const char *flag)
{
    return text_starts_with(word, flag) && (!word[strlen(flag)] || word[strlen(flag)] == '=');
}

/* The value of -s or --sandbox, or NULL if `words` starts with neither. */
static const char *sandbox_choice(char *const *words)
{
    const bool is_long = is_flag(words[0], "--sandbox");
    if (!is_long && !text_starts_with(words[0], "-s"))
        return NULL;
    const char *rest = words[0] + strlen(is_long ? "--sandbox" : "-s");
    return *rest ? rest + (*rest == '=') : words[1];
}

static bool check_arguments(char *const *words, struct error *err)
{
    bool has_operand = false;
    for (; *words && strcmp(*words, "--") != 0; words++) {
        for (size_t i = 0; i < COUNT_OF(refused_flags); i++)
            if (is_flag(*words, refused_flags[i].flag))
                return error_set(err, ERROR_POLICY_DENIED, "%s %s; leave it out",
                                 refused_flags[i].flag, refused_flags[i].because);
        const char *choice = sandbox_choice(words);
        if (choice && strcmp(choice, "danger-full-access") != 0)
            return error_set(err, ERROR_POLICY_DENIED,
                             "Codex's own sandbox cannot run inside sbx; leave out --sandbox, and "
                             "give sbxctl's flags before `codex`, such as --mode read_only");
        if (!has_operand && is_among(refused_commands, *words))
            return error_set(err, ERROR_POLICY_DENIED,
                             "sbx cannot confine `codex %s`; run it without sbxctl", *words);
        has_operand |= **words != '-';
        if (words[1] && is_among(flags_with_value, *words))
            words++;
    }
    return true;
}

/* Returns all that Codex prints, with the session's directory as its home. */
static char *ask_codex(const struct launch *launch, const char *const *words, struct error *err)
{
    AUTO_STRV struct strv argv = {0};
    STRV_ADD(&argv, "sh", "-c",
             "cd \"$0\" && CODEX_HOME=$0 exec \"$@\" >codex-output 2>&1 </dev/null",
             launch->directory, launch->program);
    strv_add_array(&argv, words);
    int status = 0;
    const bool ran = argv.failed
                         ? error_no_memory(err)
                         : child_run("/bin/sh", argv.items, launch->env.items, &status, err);
    return ran ? state_read(launch->directory, "codex-output", err) : NULL;
}

/* A Codex that obeys the file stops at the unknown name in it. One that does not, stops at the
 * missing key, and so asks no model. */
static bool check_environments_are_read(const struct launch *launch, const char *version,
                                        struct error *err)
{
    static const char *const words[] = {
        "exec",
        "--skip-git-repo-check",
        "-c",
        "model_provider=\"sbx\"",
        "-c",
        "model_providers.sbx={name=\"sbx\",base_url=\"http://sbx.invalid\",env_key=\"SBX_NO_KEY\"}",
        "check",
        NULL};
    AUTO_FREE char *path = launch_write(launch, ENVIRONMENTS,
                                        "default = \"sbx-missing\"\ninclude_local = false\n", err);
    AUTO_FREE char *said = path ? ask_codex(launch, words, err) : NULL;
    return said && (strstr(said, "sbx-missing") ||
                    error_set(err, ERROR_POLICY_DENIED,
                              "Codex %s ignores " ENVIRONMENTS ", and would use its own shell; "
                              "install @openai/codex@0.%d",
                              version, TESTED_MINOR));
}

/* A later release than the tested one is tried once. */
static bool check_version(const struct launch *launch, const char *mirror, struct error *err)
{
    AUTO_FREE char *said = ask_codex(launch, (const char *const[]){"--version", NULL}, err);
    if (!said)
        return false;
    char *version = strstr(said, VERSION_PREFIX);
    if (!version)
        return error_set(err, ERROR_EXECUTION, "`%s --version` named no version; reinstall it: %s",
                         launch->program, said);
    version += strlen(VERSION_PREFIX);
    version[strcspn(version, "\r\n")] = '\0';
    char *rest = NULL;
    const unsigned long major = strtoul(version, &rest, 10);
    const unsigned long minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
    if (major == 0 && minor <= TESTED_MINOR)
        return minor == TESTED_MINOR ||
               error_set(err, ERROR_POLICY_DENIED,
                         "Codex %s may use its own shell; update it to 0.%d or later", version,
                         TESTED_MINOR);
    AUTO_FREE char *checked = state_read(mirror, VERSION_CHECKED, err);
    return (checked && strcmp(checked, version) == 0) ||
           (check_environments_are_read(launch, version, err) &&
            state_write(mirror, VERSION_CHECKED, version, err));
}

static char *find_home(const struct launch *launch, struct error *err)
{
    const char *given = launch_getenv(launch, "CODEX_HOME");
    AUTO_FREE char *user = dirs_home();
    AUTO_FREE char *path = given && *given ? strdup(given)
                           : user          ? path_join(user, ".codex")
                                           : NULL;
    char *real = path && file_make_directories(path) ? realpath(path, NULL) : NULL;
    if (!real)
        error_format(err, ERROR_EXECUTION, "cannot use %s: %s; check HOME and CODEX_HOME",
                     path ? path : "~/.codex", strerror(errno));
    return real;
}

static bool check_home(const struct launch *launch, const char *home, const char *mirror,
                       struct error *err)
{
    AUTO_FREE char *own = path_join(home, ENVIRONMENTS);
    AUTO_FREE char *config = path_join(home, "config.toml");
    if (!own || !config)
        return error_no_memory(err);
    if (access(own, F_OK) == 0)
        return error_set(err, ERROR_POLICY_DENIED,
                         "%s chooses where Codex runs commands, and so must sbx; move it aside",
                         own);
    const char *const trusted[] = {home, config, mirror};
    for (size_t i = 0; i < COUNT_OF(trusted); i++)
        if (launch_is_writable(launch, trusted[i]))
            return error_set(err, ERROR_POLICY_DENIED,
                             "commands could change %s, which tells Codex what to run outside the "
                             "sandbox; move it out of the workspace and the granted paths",
                             trusted[i]);
    return true;
}

/* Beside the sessions' directories, and named after the home. */
static char *name_mirror(const struct launch *launch, const char *home)
{
    char hash[SHA256_HEX_SIZE];
    sha256_hex(home, strlen(home), hash);
    AUTO_FREE char *parent = path_parent(launch->directory);
    AUTO_BUF struct buf path = {.failed = !parent};
    buf_printf(&path, "%s/codex-%.16s", parent ? parent : "", hash);
    return buf_take(&path);
}

static bool prepare(struct launch *launch, struct error *err)
{
    AUTO_FREE char *home =
        check_arguments(launch->argv.items + 1, err) ? find_home(launch, err) : NULL;
    if (!home)
        return false;
    AUTO_FREE char *mirror = name_mirror(launch, home);
    AUTO_FREE char *relay = path_join(launch->directory, CODEX_RELAY_NAME);
    if (!mirror || !relay)
        return error_no_memory(err);
    /* Wherever Codex passes over the file, this leaves it with no way to run commands. */
    launch_setenv(launch, "CODEX_EXEC_SERVER_URL", "none");
    if (!check_home(launch, home, mirror, err) || !codex_home_mirror(home, mirror, err) ||
        !check_version(launch, mirror, err) ||
        !state_write(mirror, ENVIRONMENTS, environments, err))
        return false;
    if (symlink(launch->sbxctl, relay) != 0)
        return error_set(err, ERROR_EXECUTION, "cannot make %s: %s", relay, strerror(errno));
    if (!launch_getenv(launch, "CODEX_SQLITE_HOME"))
        launch_setenv(launch, "CODEX_SQLITE_HOME", home);
    launch_setenv(launch, "CODEX_HOME", mirror);
    launch_setenv(launch, "SBX_CODEX_RELAY", relay);
    launch_setenv(launch, "SBX_CODEX_PROGRAM", launch->program);
    /* These would name another environment, ahead of the file's. */
    launch_setenv(launch, "CODEX_EXEC_SERVER_NOISE_REGISTRY_URL", NULL);
    launch_setenv(launch, "CODEX_EXEC_SERVER_NOISE_ENVIRONMENT_ID", NULL);
    launch_setenv(launch, "CODEX_EXEC_SERVER_NOISE_AUTH_TOKEN", NULL);
    /* A shared app server would outlive the session, and serve others from its sandbox. */
    const bool has_flag = strv_contains(&launch->argv, "--no-daemon");
    launch_prepend(launch, (const char *const[]){"-c", "sandbox_mode=\"danger-full-access\"",
                                                 has_flag ? NULL : "--no-daemon", NULL});
    return true;
}

/* A provider of its own takes the key from the variable, with no login and no WebSocket. */
static bool prepare_inside(struct launch *launch, const struct model_key *key, const char *url,
                           struct error *err)
{
    if (!check_arguments(launch->argv.items + 1, err))
        return false;
    AUTO_JSON json_t *text = json_text(url);
    AUTO_FREE char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    AUTO_BUF struct buf provider = {.failed = !quoted};
    buf_printf(&provider,
               "model_providers.sbx={name=\"OpenAI through sbx\",wire_api=\"responses\","
               "base_url=%s,env_key=\"%s\"}",
               quoted ? quoted : "", key->variable);
    /* The last three would each ask a host that is not granted. */
    const char *const settings[] = {
        "sandbox_mode=\"danger-full-access\"", "model_provider=\"sbx\"",  buf_text(&provider),
        "check_for_update_on_startup=false",   "analytics.enabled=false", "features.plugins=false"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        launch_prepend(launch, (const char *const[]){"-c", settings[i], NULL});
    if (!strv_contains(&launch->argv, "--no-daemon"))
        launch_prepend(launch, (const char *const[]){"--no-daemon", NULL});
    return !provider.failed || error_no_memory(err);
}

#define API "OPENAI_BASE_URL", "https://api.openai.com/v1", NULL

static const struct inside inside = {
    .keys = (const struct model_key[]){{"CODEX_API_KEY", API}, {"OPENAI_API_KEY", API}, {0}},
    .no_key = "a ChatGPT login works only without --inside",
    .config = (const struct login_file[]){{"CODEX_HOME", ".codex", "."}, {0}},
    .directories = (const char *const[]){"CODEX_HOME=", NULL},
    .prepare = prepare_inside,
};

const struct agent agent_codex = {
    .name = "codex",
    .confined = "Codex's commands and file tools",
    .unconfined = "its hooks, web search and HTTP MCP servers (it starts no stdio ones)",
    .logins = (const struct login_file[]){{"CODEX_HOME", ".codex", "auth.json"},
                                          {"CODEX_HOME", ".codex", ".credentials.json"},
                                          {0}},
    .inside = &inside,
    .prepare = prepare,
};
