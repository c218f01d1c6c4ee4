#include "src/plan/scope.h"

#include "src/base/path.h"

#include <string.h>

static bool holds_writable(const struct facts *facts, size_t index)
{
    const char *root = facts->items[index].path;
    for (size_t i = index + 1; i < facts->count && path_within(facts->items[i].path, root); i++)
        if (facts->items[i].role == FACT_WRITABLE)
            return true;
    return false;
}

/* A missing path is the command's to create, unless a placeholder or an eviction prevents that. */
static bool is_closed(const struct facts *facts, size_t index)
{
    const struct fact *fact = &facts->items[index];
    if (fact_conceals(fact) || fact->role == FACT_PLACEHOLDER || fact->evict)
        return true;
    return fact_protects(fact) && fact->role != FACT_LINK && fact->kind != FILE_MISSING &&
           !holds_writable(facts, index);
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void scope_plan(const struct facts *facts, struct scope *scope)
{
    *scope = (struct scope){0};
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        const bool inside = path_below(fact->path, facts->workspace);
        if (fact->role == FACT_WRITABLE && fact->origin == ORIGIN_WORKSPACE)
            scope->root_inode = fact->inode ^ fact->born;
        if (inside && is_closed(facts, i))
            strv_add(&scope->closed, fact->path + strlen(facts->workspace) + 1);
        if (inside && fact_conceals(fact) && fact->origin != ORIGIN_ENV_FILE)
            strv_add(&scope->masked, fact->path + strlen(facts->workspace) + 1);
    }
    scope->closed.failed |= scope->masked.failed;
    if (scope->masked.count > 0)
        qsort(scope->masked.items, scope->masked.count, sizeof(char *), compare);
    if (scope->closed.count > 0)
        qsort(scope->closed.items, scope->closed.count, sizeof(char *), compare);
}
