/* Resolves paths and globs as text, and rejects any that could leave the workspace or name a
 * secret. */
#include "src/classify/paths.h"

#include "src/base/path.h"
#include "src/policy/secrets.h"

#include <string.h>
#include <strings.h>

static const char outside[] = "is outside the workspace";

/* Folded and absolute. The root is "", as is a workspace whose path is not known. */
struct resolved {
    char text[JUDGE_PATH_MAX];
    size_t length;
};

/* One component. A glob is reduced to its literal ends, with anything at all between them. */
struct name {
    const char *text;
    size_t length;
    size_t prefix, suffix; /* for a literal, `prefix` is `length` */
};

static bool is_wildcard(char c)
{
    return c == '*' || c == '?' || c == '[' || c == ']';
}

static struct name name_at(const char *text, bool glob)
{
    struct name name = {.text = text, .length = strcspn(text, "/")};
    name.prefix = glob ? strcspn(text, "/*?[") : name.length;
    while (name.prefix < name.length && !is_wildcard(text[name.length - name.suffix - 1]))
        name.suffix++;
    return name;
}

/* Case is ignored, as macOS ignores it. A wildcard never matches a leading dot. */
static bool name_may_be(const struct name *name, const char *text, size_t length)
{
    if (name->prefix == name->length)
        return length == name->length && strncasecmp(name->text, text, length) == 0;
    const char *suffix = name->text + name->length - name->suffix;
    return name->prefix + name->suffix <= length && (name->prefix > 0 || text[0] != '.') &&
           strncasecmp(name->text, text, name->prefix) == 0 &&
           strncasecmp(suffix, text + length - name->suffix, name->suffix) == 0;
}

static bool name_may_be_env_file(const struct name *name)
{
    if (name->prefix < name->length)
        return name->prefix > 0 && strncasecmp(name->text, ".env.", min_size(name->prefix, 5)) == 0;
    if (strncasecmp(name->text, ".env", 4) != 0)
        return false;
    char text[JUDGE_PATH_MAX] = ".env";
    memcpy(text + 4, name->text + 4, min_size(name->length, sizeof(text) - 1) - 4);
    return secrets_is_env_file(text);
}

/* Whether the path that starts with `name` is in `store` or, for a tree, above it. */
static bool reaches_store(struct name name, const char *store, bool glob, enum reach reach)
{
    for (;;) {
        const size_t length = strcspn(store, "/");
        if (!name_may_be(&name, store, length))
            return false;
        if (store[length] == '\0')
            return true;
        if (name.text[name.length] == '\0')
            return reach == REACH_TREE;
        store += length + 1;
        name = name_at(name.text + name.length + 1, glob);
    }
}

static bool starts_with_store(const struct name *name, const char *store, bool glob,
                              enum reach reach)
{
    /* A quick rejection on the first two bytes, ignoring case (bit 0x20). */
    if ((name->prefix > 0 && ((name->text[0] ^ store[0]) & ~0x20)) ||
        (name->prefix > 1 && ((name->text[1] ^ store[1]) & ~0x20)))
        return false;
    return reaches_store(*name, store, glob, reach);
}

/* Whether the path from `name` on could name a credential store. A store's name counts in any
 * directory, since the home directory may be unknown. A leading wildcard counts only in the home
 * directory; otherwise every two-level glob would be rejected. */
static bool starts_store(const struct name *name, bool glob, enum reach reach, bool at_home)
{
    if (name->prefix == 0 && !at_home)
        return false;
    for (const char *const *store = secrets_in_home; *store; store++)
        if (starts_with_store(name, *store, glob, reach))
            return true;
    for (const struct mixed_file *file = secrets_mixed; file->path; file++)
        if (starts_with_store(name, file->path, glob, reach))
            return true;
    return false;
}

static bool has_secret(const char *path, const char *home, bool glob, enum reach reach)
{
    const char *in_home = home && path_below(path, home) ? path + strlen(home) + 1 : NULL;
    for (const char *at = path; *(at += strspn(at, "/"));) {
        const struct name name = name_at(at, glob);
        if (name_may_be_env_file(&name) || starts_store(&name, glob, reach, at == in_home))
            return true;
        at += name.length;
    }
    return false;
}

/* Where a path stands for a device or another process's files. */
static bool is_kernel_path(const char *path)
{
    return path_within(path, "/proc") || path_within(path, "/sys") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

static bool is_inside(const struct judge *judge, const char *path)
{
    return judge->root[0] == '\0' || (path_within(path, judge->root) && !is_kernel_path(path));
}

static bool spend(struct judge *judge, size_t length)
{
    judge->path_total += length;
    return judge->path_total <= JUDGE_PATH_TOTAL_MAX ||
           judge_refuse(judge, NULL, "the command names too many paths to analyse");
}

static bool check_known(struct judge *judge, const char *path)
{
    return !strchr(path, JUDGE_NUMBER) ||
           judge_refuse(judge, "$?", "makes a path that is not known in advance");
}

/* Follows one component. A path may not leave the workspace even to come back, because the
 * directories outside may be symlinks. */
static bool step(struct judge *judge, const char *path, const struct name *name,
                 struct resolved *out)
{
    if (name->length == 1 && name->text[0] == '.')
        return true;
    if (name->length == 2 && name->text[0] == '.' && name->text[1] == '.') {
        if (out->length <= strlen(judge->root) || !is_inside(judge, out->text))
            return judge_refuse(judge, path, outside);
        while (out->text[--out->length] != '/')
            continue;
    } else if (name->prefix < name->length && name_may_be(name, "..", 2)) {
        return judge_refuse(judge, path, "could match a secret or a parent directory");
    } else if (out->length + name->length + 2 > sizeof(out->text)) {
        return judge_refuse(judge, path, "is too long a path");
    } else {
        out->text[out->length] = '/';
        memcpy(out->text + out->length + 1, name->text, name->length);
        out->length += name->length + 1;
    }
    out->text[out->length] = '\0';
    return true;
}

static bool resolve(struct judge *judge, const char *base, const struct word *path,
                    struct resolved *out)
{
    const bool absolute = path->text[0] == '/';
    out->length = absolute ? 0 : strlen(base);
    memcpy(out->text, base, out->length);
    out->text[out->length] = '\0';
    if (judge->root_is_top)
        return judge_refuse(judge, path->text, "is not confined: the workspace is /");
    if (!check_known(judge, path->text))
        return false;
    /* In a workspace named "[a]", an absolute glob with that name would match the sibling "a". */
    if (absolute && (judge->root[0] == '\0' || (path->glob && strpbrk(judge->root, "*?["))))
        return judge_refuse(judge, path->text, outside);
    if (!spend(judge, out->length + strlen(path->text)))
        return false;
    for (const char *at = path->text; *(at += strspn(at, "/"));) {
        const struct name name = name_at(at, path->glob);
        if (!step(judge, path->text, &name, out))
            return false;
        at += name.length;
    }
    return is_inside(judge, out->text) || judge_refuse(judge, path->text, outside);
}

/* Whether `path` could be the home directory or one above it. */
static bool may_hold_home(const char *path, const char *home, bool glob)
{
    while (*path == '/' && *home == '/') {
        const struct name name = name_at(path + 1, glob);
        const size_t length = strcspn(home + 1, "/");
        if (!name_may_be(&name, home + 1, length))
            return false;
        path += name.length + 1;
        home += length + 1;
    }
    return *path == '\0';
}

static bool check_from(struct judge *judge, const char *base, const struct word *path,
                       enum reach reach, struct resolved *out)
{
    if (!resolve(judge, base, path, out))
        return false;
    if (has_secret(out->text, judge->home, path->glob, REACH_FILE))
        return judge_refuse(judge, path->text, path->glob ? "could match a secret" : "is a secret");
    if (reach == REACH_TREE &&
        (has_secret(out->text, judge->home, path->glob, REACH_TREE) ||
         (judge->home && judge->root[0] && may_hold_home(out->text, judge->home, path->glob))))
        return judge_refuse(judge, path->text, "may hold credential stores");
    return true;
}

bool paths_check(struct judge *judge, const struct word *path, enum reach reach)
{
    if (strcmp(path->text, "-") == 0 || strcmp(path->text, "/dev/null") == 0)
        return true;
    struct resolved resolved;
    for (size_t i = 0; i < judge->place_count; i++) {
        if ((judge->here >> i & 1) && !check_from(judge, judge->places[i], path, reach, &resolved))
            return false;
    }
    return true;
}

bool paths_check_pattern(struct judge *judge, const char *pattern)
{
    if (!spend(judge, strlen(pattern)) || !check_known(judge, pattern))
        return false;
    return !has_secret(pattern, NULL, true, REACH_FILE) ||
           judge_refuse(judge, pattern, "could match a secret");
}

static bool add_place(struct judge *judge, const char *path, place_set *places)
{
    size_t index = 0;
    while (index < judge->place_count && strcmp(judge->places[index], path) != 0)
        index++;
    if (index == JUDGE_PLACES_MAX)
        return judge_refuse(judge, "cd", "leads to too many possible directories to analyse");
    if (index == judge->place_count) {
        judge->places[index] = strdup(path);
        if (!judge->places[index])
            return judge_refuse(judge, NULL, "out of memory");
        judge->place_count++;
    }
    *places |= (place_set)1 << index;
    return true;
}

bool paths_enter(struct judge *judge, const char *directory, place_set *places)
{
    const struct word path = {.text = directory};
    struct resolved resolved;
    *places = 0;
    for (size_t i = 0; i < judge->place_count; i++) {
        if ((judge->here >> i & 1) &&
            (!check_from(judge, judge->places[i], &path, REACH_FILE, &resolved) ||
             !add_place(judge, resolved.text, places)))
            return false;
    }
    return true;
}

bool paths_start(struct judge *judge, const char *cwd)
{
    if (!cwd || judge->root_is_top)
        cwd = judge->root;
    if (strlen(cwd) >= JUDGE_PATH_MAX)
        return judge_refuse(judge, cwd, "is too long a path");
    if (!is_inside(judge, cwd))
        return judge_refuse(judge, cwd, "is the working directory, and is outside the workspace");
    if (has_secret(cwd, NULL, false, REACH_FILE))
        return judge_refuse(judge, cwd, "is the working directory, and is a secret");
    if (!add_place(judge, judge->root, &judge->origin) || !add_place(judge, cwd, &judge->here))
        return false;
    judge->origin |= judge->here;
    return true;
}

bool paths_may_be_planted(const struct judge *judge, const char *path)
{
    return path[0] != '/' || is_kernel_path(path) ||
           (judge->root[0] != '\0' && path_within(path, judge->root));
}
