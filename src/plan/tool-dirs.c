#include "src/plan/tool-dirs.h"

#include "src/base/path.h"
#include "src/plan/layout.h"

#include <string.h>

/* An overlay shows none of the mounts under it, and those that bubblewrap made cannot be made
 * again on top. It may also miss a secret that appears in one of its subdirectories. */
static bool rules_out_overlay(const struct placement *placement, const char *root)
{
    const struct fact *fact = placement->fact;
    if (fact->role == FACT_SOCKET)
        return true;
    if (!path_below(fact->path, root))
        return false;
    if (fact->role == FACT_HIDDEN)
        return fact->kind == FILE_MISSING && strchr(fact->path + strlen(root) + 1, '/');
    return fact->role == FACT_WRITABLE || fact->role == FACT_SCRATCH || layout_reveals(placement);
}

static void decide(const struct facts *facts, const struct placement *placements,
                   struct tool_place *place)
{
    const enum exposure exposure = layout_exposure(placements, place->path);
    place->overlay = place->row;
    place->mirrored = tool_dirs[place->row].kind == TOOL_CACHE;
    if (exposure != EXPOSURE_READ) {
        place->access = exposure == EXPOSURE_WRITE ? TOOL_GRANTED : TOOL_HIDDEN;
        return;
    }
    const struct fact *protector = layout_decider(facts, place->path);
    const bool is_protected = protector && protector->role != FACT_HIDDEN;
    place->access = facts->overlay_dir && !is_protected ? TOOL_OVERLAID : TOOL_READ_ONLY;
    for (size_t i = 0; i < facts->tool_programs.count; i++)
        place->mirrored &= !path_below(facts->tool_programs.items[i], place->path);
    for (const struct placement *at = placements; at->fact; at++) {
        if (!path_within(at->fact->path, place->path))
            continue;
        /* The second mount would lack whatever protects this path. */
        place->mirrored &= !fact_protects(at->fact);
        if (at->fact->role == FACT_WRITABLE && at->fact->origin == ORIGIN_GRANT)
            place->access = TOOL_GRANTED;
        else if (place->access == TOOL_OVERLAID && rules_out_overlay(at, place->path))
            place->access = TOOL_READ_ONLY;
    }
}

/* Of overlays that would nest, only the outermost is made. */
static void join_outermost(const struct facts *facts, struct tool_place *place)
{
    const struct tool_place *outermost = place;
    for (const struct tool_place *other = facts->tools; other < facts->tools + facts->tool_count;
         other++)
        if (other->access == TOOL_OVERLAID && path_within(outermost->path, other->path) &&
            (other < outermost || path_below(outermost->path, other->path)))
            outermost = other;
    place->overlay = outermost->row;
}

void tool_places_decide(struct facts *facts)
{
    AUTO_FREE struct placement *placements = layout_place(facts);
    facts->failed |= !placements;
    for (size_t i = 0; placements && i < facts->tool_count; i++)
        decide(facts, placements, &facts->tools[i]);
    for (size_t i = 0; placements && i < facts->tool_count; i++)
        if (facts->tools[i].access == TOOL_OVERLAID)
            join_outermost(facts, &facts->tools[i]);
}

bool tool_place_has_overlay(const struct tool_place *place)
{
    return place->access == TOOL_OVERLAID && place->overlay == place->row;
}

bool tool_places_hold(const struct facts *facts, const char *path)
{
    for (size_t i = 0; i < facts->tool_count; i++)
        if (tool_place_has_overlay(&facts->tools[i]) && path_below(path, facts->tools[i].path))
            return true;
    return false;
}

static bool is_used(const struct tool_place *place, const struct tool_set *mounted)
{
    if (place->access == TOOL_HIDDEN)
        return false;
    return place->access == TOOL_GRANTED || tool_dirs[place->row].kind == TOOL_HOME ||
           (place->access == TOOL_OVERLAID && (!mounted || mounted->has[place->overlay]));
}

struct tool_paths tool_places_in_use(const struct facts *facts, const struct tool_set *mounted)
{
    struct tool_paths paths = {0};
    for (size_t i = 0; i < facts->tool_count; i++)
        if (is_used(&facts->tools[i], mounted))
            paths.of[facts->tools[i].row] = facts->tools[i].path;
    return paths;
}
