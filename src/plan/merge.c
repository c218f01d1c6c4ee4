#include "src/plan/merge.h"

#include "src/plan/layout.h"

static void drop_named(struct facts *facts, const struct strv *named)
{
    size_t kept = 0;
    for (size_t i = 0; i < facts->count; i++) {
        struct fact *fact = &facts->items[i];
        const bool liftable = fact->origin == ORIGIN_REPOSITORY || fact->origin == ORIGIN_SETTINGS;
        if (liftable && fact->role != FACT_LINK && strv_contains(named, fact->path)) {
            free(fact->path);
            free(fact->target);
        } else {
            facts->items[kept++] = *fact;
        }
    }
    facts->count = kept;
}

/* A closing above it counts only if it exists, or has a placeholder. */
static bool can_be_created(const struct placement *placement)
{
    const struct placement *outer = placement->outer;
    while (outer && outer->fact->kind == FILE_MISSING && outer->fact->role != FACT_PLACEHOLDER)
        outer = outer->outer;
    return outer && outer->after == EXPOSURE_WRITE;
}

void facts_merge(struct facts *facts, const struct facts *openings, const struct strv *named)
{
    drop_named(facts, named);
    for (size_t i = 0; i < openings->count; i++)
        facts_add(facts, &openings->items[i]);
    facts_sort(facts);
    AUTO_FREE struct placement *placements = layout_place(facts);
    facts->failed |= openings->failed || !placements;
    for (size_t i = 0; placements && i < facts->count; i++)
        facts->items[i].evict = facts->items[i].evict && can_be_created(&placements[i]);
}
