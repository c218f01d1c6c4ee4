#include "src/policy/ignore.h"

#include "src/base/path.h"
#include "src/base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

/* Each "**" before the end multiplies the work, and a command may have written the line. One with
 * more matches nothing. */
#define DOUBLE_STARS_MAX 1

/* Compares one component at a time, since fnmatch knows no "**". */
static bool matches(const char *pattern, const char *path, unsigned double_stars)
{
    char part[NAME_MAX + 1] = {0};
    char name[NAME_MAX + 1] = {0};
    const size_t part_length = strcspn(pattern, "/");
    const size_t name_length = strcspn(path, "/");
    if (strcmp(pattern, "**") == 0)
        return true;
    if (text_starts_with(pattern, "**/"))
        return double_stars < DOUBLE_STARS_MAX &&
               (matches(pattern + 3, path, double_stars + 1) ||
                (path[name_length] && matches(pattern, path + name_length + 1, double_stars)));
    if (part_length > NAME_MAX || name_length > NAME_MAX ||
        pattern[part_length] != path[name_length])
        return false;
    memcpy(part, pattern, part_length);
    memcpy(name, path, name_length);
    return fnmatch(part, name, 0) == 0 &&
           (!path[name_length] ||
            matches(pattern + part_length + 1, path + name_length + 1, double_stars));
}

void ignore_apply(const char *text, const char *path, bool is_directory, bool *ignored)
{
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    for (size_t whole; *text; text += whole + (text[whole] != '\0')) {
        char line[1024];
        size_t length = whole = strcspn(text, "\n");
        while (length > 0 && strchr(" \r", text[length - 1]) &&
               (length < 2 || text[length - 2] != '\\'))
            length--;
        const bool only_directories = length > 0 && text[length - 1] == '/';
        length -= only_directories;
        if (length == 0 || length >= sizeof(line) || *text == '#' ||
            (only_directories && !is_directory))
            continue;
        memcpy(line, text, length);
        line[length] = '\0';
        const char *pattern = line + (line[0] == '!');
        if (matches(pattern + (*pattern == '/'), strchr(pattern, '/') ? path : path_name(path), 0))
            *ignored = line[0] != '!';
    }
}
