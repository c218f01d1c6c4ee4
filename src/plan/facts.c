#include "src/plan/facts.h"

#include "src/base/path.h"

#include <string.h>

const char *const facts_git_settings[] = {
    "config", "config.worktree", "commondir", "gitdir", "hooks",
    "info",   "modules",         "worktrees", ".git",   NULL};

void facts_add(struct facts *facts, const struct fact *fact)
{
    if (facts->count == facts->capacity && facts->count < FACTS_MAX) {
        const size_t capacity = facts->capacity ? facts->capacity * 2 : 32;
        struct fact *items = realloc(facts->items, capacity * sizeof(*items));
        if (items) {
            facts->items = items;
            facts->capacity = capacity;
        }
    }
    char *path = facts->count < facts->capacity ? strdup(fact->path) : NULL;
    char *target = fact->target ? strdup(fact->target) : NULL;
    if (!path || (fact->target && !target)) {
        free(path);
        free(target);
        facts->failed = true;
        return;
    }
    facts->items[facts->count] = *fact;
    facts->items[facts->count].target = target;
    facts->items[facts->count++].path = path;
}

static int compare(const void *left, const void *right)
{
    const struct fact *a = left;
    const struct fact *b = right;
    const int order = path_compare(a->path, b->path);
    if (order != 0)
        return order;
    return a->role != b->role ? (int)a->role - (int)b->role : (int)a->origin - (int)b->origin;
}

void facts_sort(struct facts *facts)
{
    if (facts->count == 0)
        return;
    qsort(facts->items, facts->count, sizeof(*facts->items), compare);
    size_t kept = 1;
    for (size_t i = 1; i < facts->count; i++) {
        struct fact *last = &facts->items[kept - 1];
        struct fact next = facts->items[i];
        if (last->role == next.role && strcmp(last->path, next.path) == 0) {
            last->evict |= next.evict;
            /* The workspace stays known as such, and so does a link that an opening needs shown. */
            if (last->role == FACT_LINK ? !origin_is_opening(last->origin)
                                        : last->origin != ORIGIN_WORKSPACE)
                last->origin = next.origin;
            free(next.path);
            free(next.target);
        } else {
            facts->items[kept++] = next;
        }
    }
    facts->count = kept;
}

const char *fact_role_name(enum fact_role role)
{
    static const char *const names[] = {"readable", "writable", "read_only", "substituted",
                                        "hidden",   "pinned",   "guarded",   "scratch",
                                        "socket",   "device"};
    return names[role];
}

const char *fact_origin_name(enum fact_origin origin)
{
    static const char *const names[] = {[ORIGIN_WORKSPACE] = "workspace",
                                        [ORIGIN_GRANT] = "grant",
                                        [ORIGIN_CACHE] = "cache",
                                        [ORIGIN_PRIVATE] = "private_dir",
                                        [ORIGIN_CARVE_OUT] = "carve_out",
                                        [ORIGIN_SETTINGS] = "carve_out",
                                        [ORIGIN_REPOSITORY] = "repository",
                                        [ORIGIN_ENV_FILE] = "env_file",
                                        [ORIGIN_CREDENTIAL] = "credential",
                                        [ORIGIN_DENY_READ] = "deny_read",
                                        [ORIGIN_SBX] = "sbx",
                                        [ORIGIN_SYSTEM] = "system"};
    return names[origin];
}

bool fact_protects(const struct fact *fact)
{
    return fact->role == FACT_READ_ONLY || fact->role == FACT_HIDDEN || fact->role == FACT_LINK ||
           fact->role == FACT_PLACEHOLDER || fact->role == FACT_SUBSTITUTE;
}

bool fact_conceals(const struct fact *fact)
{
    return fact->role == FACT_HIDDEN ||
           (fact->role == FACT_SUBSTITUTE && fact->origin != ORIGIN_SYSTEM &&
            !origin_is_workspace_content(fact->origin));
}

bool fact_shows(const struct fact *fact)
{
    return fact->role == FACT_READABLE || fact->role == FACT_WRITABLE;
}

enum origin_class { CLASS_OPENING, CLASS_WORKSPACE_CONTENT, CLASS_NEVER_GRANTED };

static enum origin_class class_of(enum fact_origin origin)
{
    switch (origin) {
    case ORIGIN_WORKSPACE:
    case ORIGIN_GRANT:
    case ORIGIN_CACHE:
    case ORIGIN_PRIVATE:
        return CLASS_OPENING;
    case ORIGIN_CARVE_OUT:
    case ORIGIN_SETTINGS:
    case ORIGIN_REPOSITORY:
    case ORIGIN_ENV_FILE:
        return CLASS_WORKSPACE_CONTENT;
    case ORIGIN_CREDENTIAL:
    case ORIGIN_DENY_READ:
    case ORIGIN_SBX:
    case ORIGIN_SYSTEM:
        break;
    }
    return CLASS_NEVER_GRANTED;
}

bool origin_is_opening(enum fact_origin origin)
{
    return class_of(origin) == CLASS_OPENING;
}

bool origin_is_workspace_content(enum fact_origin origin)
{
    return class_of(origin) == CLASS_WORKSPACE_CONTENT;
}

bool facts_writable(const struct facts *facts, const char *path)
{
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_WRITABLE && path_below(path, facts->items[i].path))
            return true;
    return false;
}

bool facts_is_home_or_above(const struct facts *facts, const char *path)
{
    return facts->home && path_within(facts->home, path);
}

bool fact_same_file(const struct fact *a, const struct fact *b)
{
    return a->kind == b->kind && a->device == b->device && a->inode == b->inode &&
           a->born == b->born && (!a->target || !b->target || strcmp(a->target, b->target) == 0);
}

static const struct fact *next_in_role(const struct facts *facts, size_t *at, enum fact_role role)
{
    while (*at < facts->count && facts->items[*at].role != role)
        ++*at;
    return *at < facts->count ? &facts->items[(*at)++] : NULL;
}

bool facts_agree(const struct facts *a, const struct facts *b, enum fact_role role,
                 enum facts_match match)
{
    for (size_t i = 0, j = 0;;) {
        const struct fact *left = next_in_role(a, &i, role);
        const struct fact *right = next_in_role(b, &j, role);
        if (!left || !right)
            return !left && !right;
        if (strcmp(left->path, right->path) != 0 ||
            (match == MATCH_FILES && !fact_same_file(left, right)))
            return false;
    }
}

void facts_free(struct facts *facts)
{
    for (size_t i = 0; i < facts->count; i++) {
        free(facts->items[i].path);
        free(facts->items[i].target);
    }
    free(facts->items);
    free(facts->workspace);
    free(facts->cwd);
    free(facts->checkout);
    free(facts->checkout_index);
    free(facts->git.common);
    free(facts->git.data);
    strv_free(&facts->git.configs);
    strv_free(&facts->git.closed);
    strv_free(&facts->empty_submodules);
    free(facts->home);
    free(facts->gnupg_home);
    free(facts->bundles_dir);
    free(facts->cache_dir);
    for (size_t i = 0; i < facts->tool_count; i++)
        free(facts->tools[i].path);
    free(facts->tools);
    strv_free(&facts->tool_programs);
    free(facts->overlay_dir);
    strv_free(&facts->redirects);
    strv_free(&facts->warnings);
    *facts = (struct facts){0};
}
