#include "src/survey/ignore.h"

#include "src/base/path.h"
#include "src/base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define PATTERN_MAX 256
#define STARS_MAX 4 /* a command can write the file, and matching many takes long */

static bool is_simple(const char *pattern)
{
    size_t stars = 0;
    for (; *pattern; pattern++)
        stars += *pattern == '*';
    return stars <= STARS_MAX;
}

/* Whether the glob matches the path, or a directory on the way to it. Changes `pattern`. */
static bool glob_matches(char *pattern, const char *path)
{
    const size_t length = strlen(pattern);
    const bool directories_only = length > 1 && pattern[length - 1] == '/';
    if (directories_only)
        pattern[length - 1] = '\0';
    if (text_starts_with(pattern, "**/") && !strchr(pattern + 3, '/'))
        pattern += 3;
    const bool rooted = strchr(pattern, '/') != NULL;
    char way[PATH_MAX];
    snprintf(way, sizeof(way), "/%s", path);
    if (directories_only)
        path_climb(way);
    for (; way[1]; path_climb(way))
        if (fnmatch(pattern + (*pattern == '/'), rooted ? way + 1 : path_name(way), FNM_PATHNAME) ==
            0)
            return true;
    return false;
}

/* Only a literal, with or without anchors, is understood. */
static bool regexp_matches(const char *pattern, const char *path)
{
    char literal[PATTERN_MAX];
    size_t length = 0;
    const bool at_start = *pattern == '^';
    for (pattern += at_start; *pattern && strcmp(pattern, "$") != 0; pattern++) {
        if (text_starts_with(pattern, "\\."))
            pattern++;
        else if (strchr("\\^$*+?()[]{}|", *pattern))
            return false;
        literal[length++] = *pattern;
    }
    literal[length] = '\0';
    for (const char *at = path; length && (at = strstr(at, literal)); at++)
        if ((!at_start || at == path) && (!*pattern || !at[length]))
            return true;
    return false;
}

/* An exception that is not understood is taken to apply. */
static bool after_git_line(char *line, const char *path, bool ignored)
{
    if (*line != '!')
        return ignored || (is_simple(line) && glob_matches(line, path));
    return ignored && is_simple(line) && !strstr(line, "**") && !glob_matches(line + 1, path);
}

static bool mercurial_line_matches(char *line, const char *path, bool *globs)
{
    if (text_starts_with(line, "syntax:")) {
        *globs = strstr(line, "glob") && !strstr(line, "rootglob");
        return false;
    }
    const bool marked = text_starts_with(line, "glob:");
    if (!*globs && !marked)
        return regexp_matches(line, path);
    line += marked ? strlen("glob:") : 0;
    return *line != '/' && is_simple(line) && glob_matches(line, path);
}

bool ignore_applies(const char *text, enum ignore_syntax syntax, const char *path, bool ignored)
{
    bool globs = false;
    while (*text) {
        const char *start = text;
        size_t length = strcspn(text, "\n");
        text += length + (text[length] != '\0');
        while (length > 0 && (start[length - 1] == '\r' || start[length - 1] == ' '))
            length--;
        if (length >= PATTERN_MAX && *start == '!')
            ignored = false;
        if (length == 0 || length >= PATTERN_MAX || *start == '#')
            continue;
        char line[PATTERN_MAX];
        snprintf(line, sizeof(line), "%.*s", (int)length, start);
        ignored = syntax == IGNORE_GIT ? after_git_line(line, path, ignored)
                                       : mercurial_line_matches(line, path, &globs) || ignored;
    }
    return ignored;
}
