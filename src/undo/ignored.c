#include "src/undo/ignored.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/policy/ignore.h"
#include "src/undo/git-index.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FOR_READING (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* Past these, a directory counts as not ignored. */
#define IGNORE_FILE_MAX (64 * KIB)
#define IGNORE_TOTAL_MAX (2 * MIB)
#define IGNORE_DEPTH_MAX 12

void ignored_forget(struct ignored *ignored, const char *path)
{
    ignored->size -= json_string_length(json_object_get(ignored->texts, path));
    json_object_del(ignored->texts, path);
    json_object_del(ignored->spared, path);
}

static bool remember(json_t **object, const char *path, json_t *value)
{
    if (!*object)
        *object = json_object();
    return json_object_set_new_nocheck(*object, path, value) == 0;
}

void ignored_read(struct ignored *ignored, int directory, const char *path)
{
    AUTO_CLOSE int fd = openat(directory, ".gitignore", FOR_READING);
    AUTO_FREE char *text = fd < 0 ? NULL : malloc(IGNORE_FILE_MAX);
    const ssize_t length = text ? pread(fd, text, IGNORE_FILE_MAX, 0) : 0;
    ignored->size -= json_string_length(json_object_get(ignored->texts, path));
    json_object_del(ignored->texts, path);
    if (length > 0 && ignored->size < IGNORE_TOTAL_MAX &&
        remember(&ignored->texts, path, json_stringn_nocheck(text, (size_t)length)))
        ignored->size += (size_t)length;
}

void ignored_set_checkout(struct ignored *ignored, const char *git_index, const char *git_prefix)
{
    free(ignored->git_index);
    free(ignored->git_prefix);
    ignored->git_index = git_index ? strdup(git_index) : NULL;
    ignored->git_prefix = git_prefix ? strdup(git_prefix) : NULL;
}

static bool holds_tracked_files(struct ignored *ignored, const char *path)
{
    AUTO_CLOSE int fd =
        ignored->git_index && ignored->git_prefix ? open(ignored->git_index, FOR_READING) : -1;
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) ||
        info.st_size > (off_t)GIT_INDEX_MAX)
        return false;
    if (file_stamp(&info) != ignored->git_stamp) {
        strv_free(&ignored->tracked);
        git_index_directories(fd, ignored->git_prefix, IGNORE_DEPTH_MAX, &ignored->tracked);
        strv_sort(&ignored->tracked);
        ignored->git_stamp = file_stamp(&info);
    }
    return strv_has_sorted(&ignored->tracked, path);
}

bool ignored_by_policy(const struct strv *exclude, const char *path, bool is_directory)
{
    bool excluded = false;
    for (size_t i = 0; i < exclude->count; i++)
        ignore_apply(exclude->items[i], path, is_directory, &excluded);
    return excluded;
}

/* By each .gitignore from the top down, none of which applies inside a repository. */
static bool is_ignored_by_files(const struct ignored *ignored, const char *path)
{
    char way[PATH_MAX];
    path_split(path, way);
    const bool inherits = json_object_get(ignored->spared, way) != NULL;
    bool matched = false;
    unsigned depth = 0;
    for (const char *rest = path; rest; rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL) {
        if (path_within(rest, ".git") || path_within(rest, "..") || depth++ > IGNORE_DEPTH_MAX)
            return false;
        snprintf(way, sizeof(way), "%.*s", rest > path ? (int)(rest - path - 1) : 0, path);
        const char *text = json_string_value(json_object_get(ignored->texts, way));
        if (text)
            ignore_apply(text, rest, true, &matched);
    }
    return matched || inherits;
}

bool ignored_directory(struct ignored *ignored, const char *path, bool by_files)
{
    if (strcmp(path_name(path), "node_modules") != 0 &&
        !(by_files && is_ignored_by_files(ignored, path)))
        return false;
    if (!holds_tracked_files(ignored, path))
        return true;
    remember(&ignored->spared, path, json_true());
    return false;
}

void ignored_free(struct ignored *ignored)
{
    ignored_set_checkout(ignored, NULL, NULL);
    json_decref(ignored->texts);
    json_decref(ignored->spared);
    strv_free(&ignored->tracked);
    *ignored = (struct ignored){0};
}
