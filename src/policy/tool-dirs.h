/* The directories under the home directory in which tools keep what they download and build.
 *
 * Commands never write the host's. Where the host has one, Linux shows it through an overlay whose
 * writes go to the workspace's cache. Otherwise a variable sends the tool to that cache. */
#pragma once

#include "src/policy/rules.h"

#define TOOL_DIRS_MAX 96

enum tool_kind {
    /* The tool always uses CACHE/name, to which XDG_CACHE_HOME or its variable leads it. The
     * overlay is mounted there as well as at the host's path. */
    TOOL_CACHE,
    /* The tool records the directory's path in projects, so it uses the host's path if it can. */
    TOOL_STORE,
    /* As TOOL_STORE, but it holds settings or programs too. Without an overlay, it is better left
     * read-only than replaced by an empty directory. */
    TOOL_HOME,
};

struct tool_dir {
    const char *name; /* of its directory in the workspace's cache; unique */
    enum tool_kind kind;
    /* Relative to the home directory, and separated by ":". The first that exists is used. */
    const char *paths;
    /* Tells the tool where the directory is, or NULL. "NAME" is set to the path, and in the
     * daemon's environment it locates the host's directory. The other two forms are set only when
     * the host's directory is not used: "NAME=text=" with the path appended, "NAME=text" as it is.
     */
    const char *variable;
    const char *within;   /* what the tool appends to the variable's value, or NULL */
    const char *programs; /* a directory inside that is meant for PATH, and so stays read-only */
    /* The user's settings that the variable would move too, relative to its value and separated by
     * ":". The workspace's cache gets a symlink to each, so that they hold there as well. */
    const char *settings;
};

extern const struct tool_dir tool_dirs[];
extern const size_t tool_dir_count;

/* What private-home leaves visible, relative to the home directory. NULL-terminated. */
extern const char *const tool_dirs_toolchains[];

/* For each row, the host's directory if the tool is to use that, or else NULL. */
struct tool_paths {
    const char *of[TOOL_DIRS_MAX];
};

/* Whether the row's variable holds just a path. */
bool tool_dir_has_path_variable(const struct tool_dir *tool);

/* Appends the variables that lead tools to `cache_dir`, or to `paths`, which may be NULL. */
void tool_dirs_environment(const char *cache_dir, const struct tool_paths *paths, struct strv *env);

/* Appends the variables of further tools, which on macOS would write in ~/Library/Caches or
 * /var/folders whatever XDG_CACHE_HOME says. */
void tool_dirs_macos_environment(const char *cache_dir, struct strv *env);

/* Where commands can leave files outside the workspace with no grant, judged by text alone. */
struct tool_reach {
    struct strv writable; /* sbx's cache, and each place where a tool's directory may be */
    struct strv programs; /* these stay read-only in such a place */
};

/* `env` is the daemon's environment. */
void tool_dirs_reach(char *const *env, struct tool_reach *reach);

/* `path` is folded. */
bool tool_reach_holds(const struct tool_reach *reach, const char *path);
