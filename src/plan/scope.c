#include "src/plan/scope.h"

#include "src/base/buf.h"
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

/* The way from the workspace to `path`, ending in its name even if it holds the workspace. */
static char *way_to(const char *workspace, const char *path)
{
    struct buf way = {0};
    AUTO_FREE char *common = strdup(workspace);
    while (common && !path_below(path, common) && path_climb(common))
        buf_puts(&way, "../");
    way.failed |= !common;
    if (common)
        buf_puts(&way, path + strlen(common) + (common[1] != '\0'));
    return buf_take(&way);
}

/* Adds what is closed under `root`, whose own path in the scope is `prefix`. */
static void add_closed(const struct facts *facts, const char *root, const char *prefix,
                       struct scope *scope)
{
    const char *slash = *prefix ? "/" : "";
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (!path_below(fact->path, root))
            continue;
        const char *rest = fact->path + strlen(root) + 1;
        if (is_closed(facts, i) || strcmp(fact->path, facts->workspace) == 0)
            strv_addf(&scope->closed, "%s%s%s", prefix, slash, rest);
        if (fact_conceals(fact) && fact->origin != ORIGIN_ENV_FILE)
            strv_addf(&scope->masked, "%s%s%s", prefix, slash, rest);
    }
}

bool scope_plan(const struct facts *facts, struct scope *scope)
{
    const char *workspace = facts->workspace;
    const char *repository = NULL;
    *scope = (struct scope){0};
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        if (fact->role == FACT_WRITABLE && fact->origin == ORIGIN_WORKSPACE)
            scope->root_inode = fact->inode ^ fact->born;
        if (fact->role == FACT_WRITABLE && fact->origin == ORIGIN_REPOSITORY && !repository &&
            !path_within(fact->path, workspace))
            repository = fact->path;
    }
    add_closed(facts, workspace, "", scope);
    if (repository && (scope->repository = way_to(workspace, repository)))
        add_closed(facts, repository, scope->repository, scope);
    strv_sort(&scope->closed);
    strv_sort(&scope->masked);
    if (facts->checkout && facts->checkout_index) {
        struct buf prefix = {0};
        if (path_below(workspace, facts->checkout))
            buf_printf(&prefix, "%s/",
                       workspace + strlen(facts->checkout) + (facts->checkout[1] != '\0'));
        scope->git_prefix = buf_take(&prefix);
        scope->git_index = strdup(facts->checkout_index);
    }
    return !scope->closed.failed && !scope->masked.failed && (!repository || scope->repository);
}

void scope_free(struct scope *scope)
{
    strv_free(&scope->closed);
    strv_free(&scope->masked);
    free(scope->repository);
    free(scope->git_index);
    free(scope->git_prefix);
    *scope = (struct scope){0};
}
