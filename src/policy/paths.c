/* Reads the policy's lists of paths. A path that could never match, such as a glob, is an error:
 * otherwise the user would rely on a rule that has no effect. */
#include "src/policy/settings.h"

#include "src/base/path.h"
#include "src/policy/values.h"

#include <string.h>

char *paths_expand(const char *path, const char *home)
{
    if (path[0] != '~')
        return path_tidy(path);
    AUTO_FREE char *joined = path_join(home, path + 1 + strspn(path + 1, "/"));
    return joined ? path_tidy(joined) : NULL;
}

static bool has_parent_step(const char *path)
{
    for (const char *at = path; (at = strstr(at, "..")); at++)
        if ((at == path || at[-1] == '/') && (at[2] == '\0' || at[2] == '/'))
            return true;
    return false;
}

static bool has_control(const char *path)
{
    for (; *path; path++)
        if ((unsigned char)*path < ' ')
            return true;
    return false;
}

static bool has_outer_space(const char *path)
{
    static const char no_break[] = "\xc2\xa0";
    const size_t length = strlen(path);
    return path[0] == ' ' || path[length - 1] == ' ' || strncmp(path, no_break, 2) == 0 ||
           (length >= 2 && strcmp(path + length - 2, no_break) == 0);
}

static const char *find_fault(const char *path, const char *home)
{
    if (values_is_glob(path))
        return "a pattern cannot be enforced; name each file, or their directory";
    if (path[0] == '$' || strstr(path, "${"))
        return "variables are not expanded; write \"~/\" or the path in full";
    if (path[0] == '!')
        return "a rule cannot be negated; use `allow_read` or `carve_outs.lift`";
    if (has_control(path) || has_outer_space(path))
        return "it has a control character, or a space at one end; remove that";
    if (has_parent_step(path))
        return "where \"..\" leads depends on symlinks; write the path without it";
    if (path[0] == '~' && !home)
        return "the home directory is unknown; set HOME or write the path in full";
    return NULL;
}

static bool fail_path(const struct field *field, const char *fault)
{
    return field_fail(field, "is \"%s\": %s", field_show(json_string_value(field->value)).text,
                      fault);
}

/* Returns what is wrong with an expanded path, or NULL. */
typedef const char *path_judge(const char *path);

static bool read_path(const struct field *field, path_judge *judge, struct strv *list)
{
    const char *given = "";
    if (!values_path(field, (void *)&given))
        return false;
    const char *fault = find_fault(given, field->source->home);
    if (fault)
        return fail_path(field, fault);
    AUTO_FREE char *path = paths_expand(given, field->source->home);
    if (!path)
        return error_no_memory(field->source->err);
    fault = judge(path);
    if (fault)
        return fail_path(field, fault);
    strv_add_unique(list, path);
    return !list->failed || error_no_memory(field->source->err);
}

static const char *judge_absolute(const char *path)
{
    return path[0] == '/' ? NULL : "it must be absolute or start with \"~/\"";
}

bool paths_one_absolute(const struct field *field, void *out)
{
    return read_path(field, judge_absolute, out);
}

static const char *judge_inside(const char *path)
{
    return path[0] == '/' || strcmp(path, ".") == 0
               ? "it must be relative, and name something inside the workspace"
               : NULL;
}

static const char *judge_writable(const char *path)
{
    if (strcmp(path, "/") == 0)
        return "no sandbox would be left; use the mode danger_full_access for that";
    if (path_within(path, "/proc") || path_within(path, "/sys") || path_within(path, "/dev"))
        return "the kernel's file systems cannot be made writable; grant a device with `devices`";
    return NULL;
}

static const char *judge_deny_read(const char *path)
{
    if (path_within(path, "/proc") || (path_within(path, "/dev") && !path_within(path, "/dev/shm")))
        return "a sandbox has its own /proc and /dev, in which nothing can be hidden; remove it";
    return strcmp(path, "/") == 0 || strcmp(path, ".") == 0
               ? "no command could run; name the directories to hide, such as \"~\""
               : NULL;
}

static const char *judge_device(const char *path)
{
    if (path_within(path, "/dev/shm") || path_within(path, "/dev/pts"))
        return "a sandbox has its own, and cannot share the host's; remove it";
    return path_below(path, "/dev") ? NULL : "it must name a device or directory under /dev";
}

static bool read_absolute(const struct field *field, void *out)
{
    return read_path(field, judge_absolute, out);
}

static bool read_inside(const struct field *field, void *out)
{
    return read_path(field, judge_inside, out);
}

static bool read_writable(const struct field *field, void *out)
{
    struct strv *roots = out;
    const char *home = field->source->home;
    if (!read_path(field, judge_writable, roots))
        return false;
    return !home || !path_within(home, roots->items[roots->count - 1]) ||
           fail_path(field, "the home directory holds files that run outside the sandbox; name "
                            "the directories that are needed");
}

static bool read_deny_read(const struct field *field, void *out)
{
    return read_path(field, judge_deny_read, out);
}

static bool read_device(const struct field *field, void *out)
{
    return read_path(field, judge_device, out);
}

bool paths_absolute(const struct field *field, void *out)
{
    return field_list(field, POLICY_LIST_MAX, read_absolute, out);
}

bool paths_inside(const struct field *field, void *out)
{
    return field_list(field, POLICY_LIST_MAX, read_inside, out);
}

bool paths_writable(const struct field *field, void *out)
{
    return field_list(field, POLICY_LIST_MAX, read_writable, out);
}

bool paths_deny_read(const struct field *field, void *out)
{
    return field_list(field, POLICY_LIST_MAX, read_deny_read, out);
}

bool paths_devices(const struct field *field, void *out)
{
    return field_list(field, POLICY_LIST_MAX, read_device, out);
}
