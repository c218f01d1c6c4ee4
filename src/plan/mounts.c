#include "src/plan/mounts.h"

#include "src/base/path.h"
#include "src/plan/bwrap.h"
#include "src/plan/layout.h"

#include <string.h>

static void add_step(struct mounts *mounts, struct mount_step step, const char *path, size_t length)
{
    if (mounts->count == mounts->capacity) {
        const size_t capacity = mounts->capacity ? mounts->capacity * 2 : 64;
        struct mount_step *steps = realloc(mounts->steps, capacity * sizeof(*steps));
        if (steps) {
            mounts->steps = steps;
            mounts->capacity = capacity;
        }
    }
    step.path = mounts->count < mounts->capacity ? strndup(path, length) : NULL;
    if (step.path)
        mounts->steps[mounts->count++] = step;
    else
        mounts->failed = true;
}

static void add(struct mounts *mounts, enum mount_action action, const char *path)
{
    add_step(mounts, (struct mount_step){.action = action}, path, strlen(path));
}

/* Adds a check that bubblewrap bound the directory that was surveyed. It follows symlinks, and a
 * command in another sandbox could have put one in that directory's place. */
static void add_check(struct mounts *mounts, const struct placement *placement)
{
    const struct fact *fact = placement->fact;
    const bool writable = fact->role == FACT_WRITABLE && placement->after == EXPOSURE_WRITE;
    const bool workspace = fact->origin == ORIGIN_WORKSPACE && fact_shows(fact);
    const struct fact *next = placement[1].fact;
    const bool covered = next && fact_protects(next) && strcmp(next->path, fact->path) == 0;
    if (workspace || layout_reveals(placement) || (writable && !placement->enclosed))
        add_step(mounts,
                 (struct mount_step){.action = MOUNT_VERIFY,
                                     .device = fact->device,
                                     .inode = fact->inode,
                                     .writable = writable,
                                     .lasting = (writable || workspace) && !covered},
                 fact->path, strlen(fact->path));
}

static void add_basics(struct mounts *mounts, const struct facts *facts)
{
    static const char *const private[] = {"/dev/shm", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(private); i++)
        if (!bwrap_replaces(facts, private[i]))
            add(mounts, MOUNT_SIZE, private[i]);
    add(mounts, MOUNT_SEAL, "/dev");
    /* Root owns the kernel's files, so it needs no capability to write or chmod them. */
    if (facts->superuser)
        add(mounts, MOUNT_SEAL, "/proc");
    else
        add(mounts, MOUNT_READ_ONLY, "/proc/sys");
}

/* These come before the protections, so that a mask inside a tool's directory lies on top. */
static void add_tools(struct mounts *mounts, const struct facts *facts)
{
    for (size_t i = 0; i < facts->tool_count; i++) {
        const struct tool_place *place = &facts->tools[i];
        if (!tool_place_has_overlay(place))
            continue;
        if (!mounts->overlay_dir && !(mounts->overlay_dir = strdup(facts->overlay_dir)))
            mounts->failed = true;
        struct mount_step step = {.action = MOUNT_TOOL,
                                  .device = place->device,
                                  .inode = place->inode,
                                  .tool = place->row};
        add_step(mounts, step, place->path, strlen(place->path));
        AUTO_FREE char *mirror = path_join(facts->cache_dir, tool_dirs[place->row].name);
        mounts->failed |= !mirror;
        step.root_length = strlen(facts->cache_dir);
        if (mirror && place->mirrored)
            add_step(mounts, step, mirror, strlen(mirror));
    }
    for (size_t i = 0; i < facts->tool_programs.count; i++)
        if (tool_places_hold(facts, facts->tool_programs.items[i]))
            add(mounts, MOUNT_READ_ONLY, facts->tool_programs.items[i]);
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_READ_ONLY && tool_places_hold(facts, facts->items[i].path))
            add(mounts, MOUNT_READ_ONLY, facts->items[i].path);
}

/* An overlay shows none of the mounts under it, so it cannot go over any other rule. */
static bool needs_overlay(const struct facts *facts, size_t index)
{
    const struct fact *directory = &facts->items[index];
    bool missing = false;
    for (const struct fact *fact = directory + 1;
         fact < facts->items + facts->count && path_within(fact->path, directory->path); fact++) {
        if (fact->role != FACT_SCRATCH)
            return false;
        missing |= fact->kind == FILE_MISSING;
    }
    return missing;
}

/* Whether a closing gets a mount. A missing path in a writable place gets none, since nothing can
 * be mounted on it: if a command creates it, that is reported or evicted when the job ends. */
static bool is_mounted(const struct placement *placement)
{
    const struct fact *fact = placement->fact;
    const struct fact *next = placement[1].fact;
    if (fact->role == FACT_SUBSTITUTE)
        return placement->after == EXPOSURE_READ &&
               !(next && next->role == FACT_HIDDEN && strcmp(next->path, fact->path) == 0);
    return placement->after != placement->before && fact_protects(fact) &&
           (fact->kind != FILE_MISSING || fact->role == FACT_PLACEHOLDER ||
            placement->before == EXPOSURE_READ);
}

static struct look look_of(const struct fact *fact)
{
    if (fact->role == FACT_HIDDEN)
        return (struct look){.mode = fact->unreadable ? 0 : 0444};
    return fact->look.mode ? fact->look : (struct look){.mode = 0600};
}

static void add_protection(struct mounts *mounts, const struct facts *facts,
                           const struct placement *placements, size_t index)
{
    const struct placement *placement = &placements[index];
    const struct fact *fact = placement->fact;
    const size_t length = strlen(fact->path);
    if (fact->role == FACT_WRITABLE && placement->enclosed && placement->after != placement->before)
        add_step(mounts,
                 (struct mount_step){
                     .action = MOUNT_WRITABLE, .device = fact->device, .inode = fact->inode},
                 fact->path, length);
    else if (fact->role == FACT_SCRATCH && placement->before == EXPOSURE_READ)
        add_step(mounts,
                 (struct mount_step){.action = MOUNT_SCRATCH,
                                     .layered = fact->origin == ORIGIN_REPOSITORY},
                 fact->path, length);
    else if (is_mounted(placement) && fact->role == FACT_SUBSTITUTE)
        add_step(mounts,
                 (struct mount_step){
                     .action = MOUNT_SUBSTITUTE, .text = fact->target, .look = look_of(fact)},
                 fact->path, length);
    else if (is_mounted(placement) && fact->role != FACT_HIDDEN)
        add(mounts, MOUNT_READ_ONLY, fact->path);
    else if (is_mounted(placement) && !layout_reveals_below(placements, facts->count, index))
        add_step(mounts,
                 (struct mount_step){.action = MOUNT_MASK,
                                     .text = fact->kind == FILE_REGULAR ? "" : NULL,
                                     .look = look_of(fact),
                                     .reported = fact->kind == FILE_REGULAR && !fact->unreadable,
                                     .dormant = fact->kind == FILE_MISSING},
                 fact->path, length);

    if (fact->role == FACT_READ_ONLY && placement->after == EXPOSURE_READ &&
        needs_overlay(facts, index))
        add(mounts, MOUNT_OVERLAY, fact->path);
}

/* Pins the directories above a closing: renaming one would take the mount along, and leave the
 * protected path free. `last` is the previous such path, whose directories are pinned already.
 * A missing setting needs no pin, since its eviction removes whatever stands on the way. */
static void add_pins(struct mounts *mounts, const struct placement *placement, const char **last)
{
    const struct fact *fact = placement->fact;
    if (placement->before != EXPOSURE_WRITE || !(is_mounted(placement) || fact->role == FACT_LINK ||
                                                 (fact->evict && fact->origin != ORIGIN_SETTINGS)))
        return;
    const struct placement *root = placement->outer;
    while (root->enclosed)
        root = root->outer;
    const struct mount_step pin = {.action = MOUNT_PIN, .root_length = strlen(root->fact->path)};
    mounts->bare_pins |= !is_mounted(placement);
    const char *rest = fact->path + strlen(placement->outer->fact->path);
    while (*rest && (rest = strchr(rest + 1, '/'))) {
        const size_t length = (size_t)(rest - fact->path);
        if (strncmp(*last, fact->path, length + 1) != 0)
            add_step(mounts, pin, fact->path, length);
    }
    if (fact->role == FACT_LINK)
        add_step(mounts, pin, fact->path, strlen(fact->path));
    *last = fact->path;
}

static bool is_deep(const struct placement *placement)
{
    return placement->before == EXPOSURE_WRITE &&
           path_below(placement->fact->path, placement->outer->fact->path) &&
           strchr(placement->fact->path + strlen(placement->outer->fact->path) + 1, '/');
}

static void reverse_from(struct mounts *mounts, size_t first)
{
    for (size_t end = mounts->count; first + 1 < end; first++, end--) {
        const struct mount_step step = mounts->steps[first];
        mounts->steps[first] = mounts->steps[end - 1];
        mounts->steps[end - 1] = step;
    }
}

bool mounts_plan(const struct rules *rules, const struct facts *facts, struct mounts *mounts,
                 struct error *err)
{
    *mounts = (struct mounts){.size = rules->tmp_size};
    AUTO_FREE struct placement *placements = layout_place(facts);
    if (!placements)
        return error_no_memory(err);
    for (size_t i = 0; i < facts->count; i++)
        add_check(mounts, &placements[i]);
    add_basics(mounts, facts);
    add_tools(mounts, facts);
    for (size_t i = 0; i < facts->count; i++) {
        const size_t first = mounts->count;
        add_protection(mounts, facts, placements, i);
        if (mounts->count > first)
            mounts->steps[first].pinned = is_deep(&placements[i]);
    }
    const size_t first_pin = mounts->count;
    const char *last = "";
    for (size_t i = 0; i < facts->count; i++)
        add_pins(mounts, &placements[i], &last);
    reverse_from(mounts, first_pin);
    if (!mounts->failed)
        return true;
    mounts_free(mounts);
    return error_no_memory(err);
}

bool mounts_equal(const struct mounts *a, const struct mounts *b)
{
    if (a->count != b->count || a->size != b->size)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct mount_step *x = &a->steps[i];
        const struct mount_step *y = &b->steps[i];
        if (x->action != y->action || x->device != y->device || x->inode != y->inode ||
            x->writable != y->writable || strcmp(x->path, y->path) != 0 || !x->text != !y->text ||
            (x->text && strcmp(x->text, y->text) != 0) || x->look.mode != y->look.mode ||
            x->look.modified.tv_sec != y->look.modified.tv_sec ||
            x->look.modified.tv_nsec != y->look.modified.tv_nsec)
            return false;
    }
    return true;
}

const char *mount_action_name(enum mount_action action)
{
    static const char *const names[] = {"verify",    "size",     "seal", "tool",
                                        "read_only", "writable", "mask", "substitute",
                                        "overlay",   "scratch",  "pin"};
    return names[action];
}

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++)
        free(mounts->steps[i].path);
    free(mounts->steps);
    free(mounts->overlay_dir);
    *mounts = (struct mounts){0};
}
