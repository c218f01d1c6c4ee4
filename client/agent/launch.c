/* Helpers for an agent's `prepare`. */
#include "client/agent/agent.h"

#include "client/agent/state.h"
#include "client/ctl/ctl.h"
#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/policy/environment.h"

#include <string.h>

const char *launch_getenv(const struct launch *launch, const char *name)
{
    const size_t length = strlen(name);
    for (size_t i = 0; i < launch->env.count; i++)
        if (strncmp(launch->env.items[i], name, length) == 0 && launch->env.items[i][length] == '=')
            return launch->env.items[i] + length + 1;
    return NULL;
}

void launch_setenv(struct launch *launch, const char *name, const char *value)
{
    AUTO_BUF struct buf entry = {0};
    buf_printf(&entry, "%s%s%s", name, value ? "=" : "", value ? value : "");
    if (entry.failed)
        launch->env.failed = true;
    else
        environment_apply(&launch->env, entry.data);
}

void launch_prepend(struct launch *launch, const char *const *words)
{
    struct strv argv = {.failed = launch->argv.failed};
    for (size_t i = 0; i < launch->argv.count; i++) {
        strv_add(&argv, launch->argv.items[i]);
        if (i == 0)
            strv_add_array(&argv, words);
    }
    strv_free(&launch->argv);
    launch->argv = argv;
}

char *launch_write(const struct launch *launch, const char *name, const char *text,
                   struct error *err)
{
    if (!state_write(launch->directory, name, text, err))
        return NULL;
    char *path = path_join(launch->directory, name);
    if (!path)
        error_no_memory(err);
    return path;
}

char *launch_locate(const struct login_file *login, const char *cwd)
{
    const char *moved = getenv(login->variable);
    AUTO_FREE char *home = dirs_home();
    AUTO_FREE char *directory = moved && *moved ? path_join(cwd, moved)
                                : home          ? path_join(home, login->otherwise)
                                                : NULL;
    AUTO_FREE char *real = directory ? realpath(directory, NULL) : NULL;
    AUTO_FREE char *path = directory ? path_join(real ? real : directory, login->name) : NULL;
    return path ? path_fold(path) : NULL;
}

bool launch_add_path(json_t *params, const char *key, const char *path)
{
    if (!json_object_get(params, key))
        json_object_set_new(params, key, json_array());
    return path && json_array_append_new(json_object_get(params, key), json_text(path)) == 0;
}

/* The longest entry that holds the path decides. */
bool launch_plan_lets_write(const json_t *plan, const char *path)
{
    size_t longest = 0;
    bool writable = false;
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (json_object_get(plan, "paths"), index, entry) {
        const char *root = ctl_text(entry, "path");
        if (!path_within(path, root) || strlen(root) < longest)
            continue;
        longest = strlen(root);
        writable = strcmp(ctl_text(entry, "access"), "writable") == 0;
    }
    return writable;
}

/* Resolves as much of the path as exists. */
static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    if (real || strcmp(path, "/") == 0)
        return real;
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *above = parent ? resolve(parent) : NULL;
    return above ? path_join(above, path_name(path)) : NULL;
}

bool launch_is_writable(const struct launch *launch, const char *path)
{
    AUTO_FREE char *absolute = path_join(launch->cwd, path);
    AUTO_FREE char *folded = absolute ? path_fold(absolute) : NULL;
    AUTO_FREE char *real = folded ? resolve(folded) : NULL;
    return !real || launch_plan_lets_write(launch->plan, folded) ||
           launch_plan_lets_write(launch->plan, real);
}

static void restrict_path(struct launch *launch)
{
    const char *given = launch_getenv(launch, "PATH");
    AUTO_FREE char *whole = strdup(given ? given : "/usr/bin:/bin");
    AUTO_FREE char *list = whole ? strdup(whole) : NULL;
    AUTO_BUF struct buf kept = {.failed = !list};
    char *rest = list;
    for (const char *entry; (entry = strsep(&rest, ":"));)
        if (entry[0] == '/' && !launch_is_writable(launch, entry))
            buf_printf(&kept, "%s%s", *buf_text(&kept) ? ":" : "", entry);
    /* An empty PATH would mean the current directory. */
    const char *own = *buf_text(&kept) ? buf_text(&kept) : "/usr/bin:/bin";
    const bool changed = whole && strcmp(own, whole) != 0;
    launch->env.failed |= kept.failed;
    launch_setenv(launch, "PATH", own);
    launch_setenv(launch, LAUNCH_USER_PATH, changed ? whole : NULL);
    launch_setenv(launch, LAUNCH_AGENT_PATH, changed ? own : NULL);
}

bool launch_protect(struct launch *launch, struct error *err)
{
    if (launch_is_writable(launch, launch->program))
        return error_set(err, ERROR_POLICY_DENIED,
                         "commands could replace %s, which runs outside the sandbox; put one that "
                         "is outside the workspace and the granted paths first on PATH",
                         launch->program);
    restrict_path(launch);
    const char *given = launch_getenv(launch, LAUNCH_GIT_VARIABLE);
    AUTO_BUF struct buf git = {0};
    if (given && *given)
        buf_printf(&git, "%s ", given);
    buf_puts(&git, "'core.fsmonitor=false' 'safe.bareRepository=explicit'");
    launch_setenv(launch, LAUNCH_GIT_VARIABLE, buf_text(&git));
    return !(git.failed || launch->env.failed) || error_no_memory(err);
}

char *launch_restore_path(const char *search)
{
    const char *whole = getenv(LAUNCH_USER_PATH), *own = getenv(LAUNCH_AGENT_PATH);
    if (!whole || !own || !*own)
        return strdup(search);
    /* What the agent has added stays where it is. */
    const char *at = strstr(search, own);
    while (at && ((at > search && at[-1] != ':') || !strchr(":", at[strlen(own)])))
        at = strstr(at + 1, own);
    AUTO_BUF struct buf restored = {0};
    if (at)
        buf_printf(&restored, "%.*s%s%s", (int)(at - search), search, whole, at + strlen(own));
    else
        buf_printf(&restored, "%s:%s", whole, search);
    return buf_take(&restored);
}
