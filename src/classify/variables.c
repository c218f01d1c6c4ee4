/* Rejects environment variables that could make a read-only program run or load other code. */
#include "src/classify/variables.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/classify/paths.h"
#include "src/policy/environment.h"
#include "src/policy/tool-dirs.h"
#include "src/policy/toolchain.h"

#include <stdio.h>
#include <string.h>

#define NAME_SIZE 64

/* No read-only program runs or loads anything because of these. A script may set them too. */
static const char harmless[] = "TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE "
                               "LS_COLORS LANGUAGE CI GIT_TERMINAL_PROMPT";

/* The allowlisted variables that tell libc, or a wrapper on PATH, what to load. */
static const char locators[] =
    "DEVELOPER_DIR SDKROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR LOCALE_ARCHIVE";

/* Copies the name, cut short if need be. Returns the value, or NULL if the entry unsets it. */
static const char *split(const char *entry, char name[NAME_SIZE])
{
    const size_t length = strcspn(entry, "=");
    snprintf(name, NAME_SIZE, "%.*s", (int)min_size(length, NAME_SIZE - 1), entry);
    return entry[length] ? entry + length + 1 : NULL;
}

/* In the older East Asian encodings a character's second byte can be \ or |, so the shell would
 * split a script differently. A slash names a locale file. */
static bool is_plain_locale(const char *value)
{
    const bool east_asian = text_starts_with(value, "zh") || text_starts_with(value, "ja") ||
                            text_starts_with(value, "ko");
    return !strchr(value, '/') && (!east_asian || strcasestr(value, ".utf"));
}

static bool sets_encoding(const char *name)
{
    return judge_listed("LANG LC_ALL LC_CTYPE", name);
}

static bool check_plain(struct judge *judge, const char *name, const char *value)
{
    if (sets_encoding(name))
        return is_plain_locale(value) ||
               judge_refuse(judge, name, "names a locale that may change how a command is read");
    if (judge_listed(harmless, name) || text_starts_with(name, "LC_"))
        return true;
    if (judge_listed("PAGER GIT_PAGER", name) && (!*value || judge_listed("cat less more", value)))
        return true;
    if (strcmp(name, "GIT_OPTIONAL_LOCKS") == 0 && strcmp(value, "0") == 0)
        return true;
    return judge_refuse(judge, name, "in the environment could change what runs");
}

static bool is_writable(const struct judge *judge, const char *path)
{
    return !path || paths_may_be_planted(judge, path) ||
           (judge->tools && tool_reach_holds(judge->tools, path));
}

static bool may_be_planted(const struct judge *judge, const char *directory)
{
    AUTO_FREE char *tidy = path_tidy(directory);
    if (is_writable(judge, tidy))
        return true;
    if (!strstr(tidy, ".."))
        return false;
    AUTO_FREE char *folded = path_fold(tidy);
    return is_writable(judge, folded);
}

static bool check_search_path(struct judge *judge, const char *name, const char *value)
{
    if (strlen(value) > JUDGE_TEXT_MAX)
        return judge_refuse(judge, name, "is too long to analyse");
    AUTO_FREE char *copy = strdup(value);
    if (!copy)
        return judge_refuse(judge, NULL, "out of memory");
    for (char *rest = copy; rest;) {
        if (may_be_planted(judge, strsep(&rest, ":")))
            return judge_refuse(judge, name,
                                "has an entry that is relative or in the workspace or its caches");
    }
    return true;
}

/* Whether the options only size an interpreter's memory. */
static bool only_sizes_memory(const char *options)
{
    for (; *(options += strspn(options, " ")); options += strcspn(options, " \t\n"))
        if (!text_starts_with(options, "--max-") && !text_starts_with(options, "-Xm"))
            return false;
    return true;
}

/* No read-only program is a build tool, but any of them loads libraries, and may be a script. The
 * loader also splits at ";", and expands "$ORIGIN". */
static bool check_toolchain(struct judge *judge, const char *name, const char *value)
{
    switch (toolchain_kind_of(name, strlen(name))) {
    case TOOLCHAIN_BUILD:
        return true;
    case TOOLCHAIN_SEARCH:
        if (!strpbrk(value, ";$"))
            return !*value || check_search_path(judge, name, value);
        break;
    case TOOLCHAIN_OPTIONS:
        if (only_sizes_memory(value))
            return true;
        break;
    case TOOLCHAIN_NONE:
        break;
    }
    return check_plain(judge, name, value);
}

static bool note_home(struct judge *judge, const char *value)
{
    if (may_be_planted(judge, value))
        judge->planted_config = "HOME";
    free(judge->home);
    judge->home = path_fold(value);
    return judge->home || judge_refuse(judge, NULL, "out of memory");
}

static bool check_entry(struct judge *judge, const char *entry)
{
    char name[NAME_SIZE];
    const char *value = split(entry, name);
    if (strcmp(name, "PATH") == 0)
        return value
                   ? check_search_path(judge, name, value)
                   : judge_refuse(judge, name, "is unset, so bash searches the working directory");
    if (!value)
        return strcmp(name, "GIT_OPTIONAL_LOCKS") != 0 ||
               judge_refuse(judge, name, "is unset, so git may write its index");
    if (strcmp(name, "HOME") == 0)
        return note_home(judge, value);
    if (strcmp(name, "XDG_CONFIG_HOME") == 0 && *value && may_be_planted(judge, value))
        judge->planted_config = "XDG_CONFIG_HOME";
    if (judge_listed(locators, name) && *value && may_be_planted(judge, value))
        return judge_refuse(judge, name, "is relative or in the workspace");
    return (environment_allows(name, strlen(name)) && !sets_encoding(name)) ||
           check_toolchain(judge, name, value);
}

bool variables_check(struct judge *judge, const struct strv *env)
{
    for (size_t i = 0; env && i < env->count; i++) {
        if (!check_entry(judge, env->items[i]))
            return false;
    }
    return true;
}

bool variables_check_assignment(struct judge *judge, const char *entry)
{
    char name[NAME_SIZE];
    const char *value = split(entry, name);
    return check_plain(judge, name, value ? value : "");
}
