#include "src/plan/risk.h"

#include "src/base/path.h"
#include "src/policy/tool-settings.h"

#include <string.h>

#define PATHS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define GIT_SETTINGS "git's settings or hooks"
#define TOOL_SETTINGS "an agent's or a tool's settings"
#define PROGRAMS "programs on PATH"

/* In these tables, a relative path starts at the home directory. */
static const char *const *const broad =
    PATHS(".cache", ".config", ".local", ".local/lib", ".local/share", ".local/state", "Desktop",
          "Documents", "Downloads", "Library", "Library/Application Support", "Library/Caches",
          "/Applications", "/Library", "/etc", "/mnt", "/opt", "/run", "/srv", "/usr", "/usr/lib",
          "/usr/local", "/usr/local/lib", "/usr/local/share", "/usr/share", "/var", "/var/cache",
          "/var/lib", "/var/tmp");

static const struct {
    const char *what;
    const char *const *paths;
} obeyed[] = {
    {"a shell's start-up files",
     PATHS(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
           ".bashrc.d", ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".oh-my-zsh", ".config/fish",
           ".nvm", "/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/zsh")},
    {GIT_SETTINGS, PATHS(".gitconfig", ".config/git", "/etc/gitconfig")},
    {TOOL_SETTINGS,
     PATHS(".claude.json", ".hgrc", ".config/jj", ".vimrc", ".vim", ".config/nvim", ".emacs.d",
           ".vscode", ".config/Code", ".tmux.conf", ".cargo/config.toml", ".gradle/init.d")},
    {"what starts at login", PATHS(".config/autostart", ".config/systemd", ".config/environment.d",
                                   "Library/LaunchAgents", "/etc/systemd", "/etc/cron.d")},
    {PROGRAMS, PATHS("bin", ".local/bin", ".cargo/bin", "go/bin", "/usr/bin", "/usr/local/bin")},
};

static char *locate(const struct facts *facts, const char *entry)
{
    return entry[0] == '/' || facts->home ? path_join(facts->home ? facts->home : "/", entry)
                                          : NULL;
}

bool risk_is_broad(const struct facts *facts, const char *path)
{
    if (!path[1] || facts_is_home_or_above(facts, path) || path_below(facts->workspace, path))
        return true;
    for (const char *const *entry = broad; *entry; entry++) {
        AUTO_FREE char *directory = locate(facts, *entry);
        if (directory && strcmp(directory, path) == 0)
            return true;
    }
    return false;
}

static bool overlaps(const char *a, const char *b)
{
    return b && (path_within(a, b) || path_within(b, a));
}

/* Whether `path` has the components of `name` anywhere in it. */
static bool passes_through(const char *path, const char *name)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (path_within(slash + 1, name))
            return true;
    return false;
}

static bool is_on_path(const char *search_path, const char *path)
{
    for (const char *at = search_path; at && *at; at += strspn(at, ":")) {
        const size_t length = strcspn(at, ":");
        AUTO_FREE char *entry = strndup(at, length);
        AUTO_FREE char *directory = entry && entry[0] == '/' ? path_tidy(entry) : NULL;
        if (overlaps(path, directory))
            return true;
        at += length;
    }
    return false;
}

const char *risk_of_writing(const struct facts *facts, const char *search_path, const char *path)
{
    /* The workspace may itself lie in an agent's directory. */
    const char *own = path_within(path, facts->workspace) ? path + strlen(facts->workspace) : path;
    if (passes_through(own, ".git"))
        return GIT_SETTINGS;
    for (const struct tool_setting *setting = tool_settings; setting->path; setting++) {
        AUTO_FREE char *home = setting->agent_home ? locate(facts, setting->agent_home) : NULL;
        if (passes_through(own, setting->path) || (own == path && overlaps(path, home)))
            return TOOL_SETTINGS;
    }
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (!fact_protects(fact) || fact->role == FACT_LINK || !path_within(path, fact->path))
            continue;
        if (fact->origin == ORIGIN_REPOSITORY)
            return GIT_SETTINGS;
        if (fact->origin == ORIGIN_SETTINGS)
            return TOOL_SETTINGS;
    }
    for (size_t i = 0; own == path && i < COUNT_OF(obeyed); i++) {
        for (const char *const *entry = obeyed[i].paths; *entry; entry++) {
            AUTO_FREE char *place = locate(facts, *entry);
            if (overlaps(path, place))
                return obeyed[i].what;
        }
    }
    return is_on_path(search_path, path) ? PROGRAMS : NULL;
}
