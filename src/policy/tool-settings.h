/* The files in a project that make an agent or a version control system run code, outside the
 * sandbox, the next time that the user starts it there. Each is a default carve-out, and one that
 * a command creates does not stay. */
#pragma once

struct tool_setting {
    const char *path; /* relative to the project */

    /* For a directory that the agent itself writes while commands run: where that agent keeps its
     * files, relative to the home directory. If this exists, the user has the agent. */
    const char *agent_home;
};

/* Ends with a zeroed entry. */
extern const struct tool_setting tool_settings[];

/* In `carve_outs.lift`, this stands for the directory that git's setting of that name names. */
#define TOOL_SETTINGS_HOOKS_PATH "core.hooksPath"

/* NULL if `path` is not in the table. */
const struct tool_setting *tool_settings_find(const char *path);
