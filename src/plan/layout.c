#include "src/plan/layout.h"

#include "src/base/path.h"

#include <string.h>

const char *layout_private_root(const char *path)
{
    static const char *const roots[] = {"/tmp", "/dev/shm", "/dev", "/proc"};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (path_within(path, roots[i]))
            return roots[i];
    return NULL;
}

static bool is_visible(enum exposure exposure)
{
    return exposure == EXPOSURE_READ || exposure == EXPOSURE_WRITE;
}

static enum exposure apply(const struct fact *fact, enum exposure before)
{
    switch (fact->role) {
    case FACT_READABLE:
    case FACT_SOCKET:
    case FACT_DEVICE:
        return is_visible(before) || fact->kind == FILE_MISSING ? before : EXPOSURE_READ;
    case FACT_WRITABLE:
        return fact->kind == FILE_MISSING ? before : EXPOSURE_WRITE;
    case FACT_READ_ONLY:
    case FACT_PLACEHOLDER:
    case FACT_SUBSTITUTE:
        return before == EXPOSURE_WRITE ? EXPOSURE_READ : before;
    case FACT_HIDDEN:
        return is_visible(before) ? EXPOSURE_HIDDEN : before;
    default:
        return before;
    }
}

struct placement *layout_place(const struct facts *facts)
{
    struct placement *placements = calloc(facts->count + 1, sizeof(*placements));
    const struct placement *outer = NULL;
    for (size_t i = 0; placements && i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        while (outer && !path_within(fact->path, outer->fact->path))
            outer = outer->outer;
        const char *private = layout_private_root(fact->path);
        const bool inherits = outer && (!private || path_within(outer->fact->path, private));
        const enum exposure before = inherits  ? outer->after
                                     : private ? EXPOSURE_PRIVATE
                                               : EXPOSURE_READ;
        placements[i] = (struct placement){
            .fact = fact,
            .outer = outer,
            .before = before,
            .after = apply(fact, before),
            .enclosed = inherits && (outer->enclosed || outer->after == EXPOSURE_WRITE),
        };
        if (placements[i].after != before)
            outer = &placements[i];
    }
    return placements;
}

bool layout_reveals(const struct placement *placement)
{
    return !is_visible(placement->before) && is_visible(placement->after);
}

bool layout_reveals_below(const struct placement *placements, size_t count, size_t index)
{
    const char *root = placements[index].fact->path;
    for (size_t i = index + 1; i < count && path_within(placements[i].fact->path, root); i++)
        if (layout_reveals(&placements[i]) && strcmp(placements[i].fact->path, root) != 0)
            return true;
    return false;
}

const struct fact *layout_decider(const struct facts *facts, const char *path)
{
    const struct fact *decider = NULL;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if ((fact->role == FACT_WRITABLE || (fact_protects(fact) && fact->role != FACT_LINK)) &&
            path_within(path, fact->path))
            decider = fact;
    }
    return decider;
}

enum exposure layout_exposure(const struct placement *placements, const char *path)
{
    enum exposure exposure = layout_private_root(path) ? EXPOSURE_PRIVATE : EXPOSURE_READ;
    for (const struct placement *at = placements; at->fact; at++)
        if (at->after != at->before && path_within(path, at->fact->path))
            exposure = at->after;
    return exposure;
}
