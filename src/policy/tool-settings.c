#include "src/policy/tool-settings.h"

#include <string.h>

const struct tool_setting tool_settings[] = {
    /* Codex */
    {".agents", ".codex"},
    {".codex", ".codex"},
    /* Claude Code */
    {".claude", ".claude"},
    {".mcp.json", NULL},
    /* Gemini CLI */
    {".gemini", ".gemini"},
    /* Cursor */
    {".cursor", ".cursor"},
    /* opencode */
    {".opencode", ".config/opencode"},
    {"opencode.json", NULL},
    {"opencode.jsonc", NULL},
    /* Mercurial: its settings, and the pointer to another repository's */
    {".hg/hgrc", NULL},
    {".hg/hgrc-not-shared", NULL},
    {".hg/sharedpath", NULL},
    /* jj: its settings, the pointers to them, and those of the git repository behind it */
    {".jj/workspace-config.toml", NULL},
    {".jj/workspace-config-id", NULL},
    {".jj/repo/config.toml", NULL},
    {".jj/repo/config-id", NULL},
    {".jj/repo/store/git_target", NULL},
    {".jj/repo/store/git/config", NULL},
    {".jj/repo/store/git/commondir", NULL},
    {".jj/repo/store/git/hooks", NULL},
    {0},
};

const struct tool_setting *tool_settings_find(const char *path)
{
    for (const struct tool_setting *setting = tool_settings; setting->path; setting++)
        if (strcmp(setting->path, path) == 0)
            return setting;
    return NULL;
}
