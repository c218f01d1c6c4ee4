#include "src/survey/unwritable.h"

#include "src/base/path.h"
#include "src/survey/written.h"

#include <string.h>

static bool is_below(const char *path, const char *root)
{
    AUTO_FREE char *real = root && root[0] == '/' ? realpath(root, NULL) : NULL;
    return real && path_within(path, real);
}

static bool is_granted(const struct rules *rules, const char *path)
{
    const struct strv *grants[] = {&rules->allow_write, &rules->writable_roots,
                                   &rules->fallback_roots};
    for (size_t list = 0; list < COUNT_OF(grants); list++)
        for (size_t i = 0; i < grants[list]->count; i++)
            if (is_below(path, grants[list]->items[i]))
                return true;
    return is_below(path, rules->workspace);
}

static bool is_writable(const struct survey_own *own, const struct rules *rules, const char *path)
{
    return (rules && is_granted(rules, path)) || is_below(path, own->cache_dir) ||
           (own->state_dir && written_covers(own->state_dir, path, WRITTEN_ANY));
}

bool unwritable_hops(const struct survey_own *own, const struct rules *rules,
                     const struct found *found)
{
    for (size_t i = 0; i < found->hops.count; i++)
        if (is_writable(own, rules, found->hops.items[i]))
            return false;
    return true;
}

char *unwritable_resolve(const struct survey_own *own, const struct rules *rules, const char *path)
{
    AUTO_FOUND struct found found = {0};
    struct error ignored;
    if (!path || path[0] != '/' || !resolve_path(NULL, NULL, path, &found, &ignored) ||
        !unwritable_hops(own, rules, &found) || is_writable(own, rules, found.path) ||
        (own->state_dir && written_itself(own->state_dir, &found)))
        return NULL;
    return strdup(found.path);
}
