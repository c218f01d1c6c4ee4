#include "src/plan/bwrap.h"

#include "src/base/path.h"
#include "src/plan/layout.h"

#include <string.h>

struct planner {
    struct strv *argv;
    struct strv covers; /* empty directories, made read-only once their contents are in place */
};

bool bwrap_replaces(const struct facts *facts, const char *directory)
{
    for (size_t i = 0; i < facts->count; i++)
        if (fact_shows(&facts->items[i]) && strcmp(facts->items[i].path, directory) == 0)
            return true;
    return false;
}

const char *bwrap_temp_dir(const struct facts *facts)
{
    return bwrap_replaces(facts, "/tmp") ? "/dev/shm" : "/tmp";
}

static void cover(struct planner *planner, const char *path)
{
    STRV_ADD(planner->argv, "--tmpfs", path);
    strv_add(&planner->covers, path);
}

/* The directories that lead from /tmp to a revealed path are read-only, as they would be
 * anywhere else: a write to "../x" then fails instead of vanishing, and none can be renamed. */
static void cover_way(struct planner *planner, const struct placement *placement)
{
    const char *path = placement->fact->path;
    const char *root = layout_private_root(path);
    if (placement->before != EXPOSURE_PRIVATE || !path_below(path, root) ||
        strcmp(root, "/dev") == 0)
        return;
    const char *end = strchr(path + strlen(root) + 1, '/');
    if (!end)
        return;
    AUTO_FREE char *first = strndup(path, (size_t)(end - path));
    if (!first)
        planner->covers.failed = true;
    else if (!strv_contains(&planner->covers, first))
        cover(planner, first);
}

static const char *bind_option(const struct fact *fact)
{
    switch (fact->role) {
    case FACT_WRITABLE:
        return "--bind";
    case FACT_DEVICE:
        return "--dev-bind";
    default:
        return "--ro-bind";
    }
}

static void add_fact(struct planner *planner, const struct placement *placements, size_t count,
                     size_t index)
{
    const struct placement *placement = &placements[index];
    const struct fact *fact = placement->fact;
    const bool opens = placement->after == EXPOSURE_WRITE && !placement->enclosed;
    const bool unseen = placement->before == EXPOSURE_PRIVATE ||
                        (placement->before == EXPOSURE_HIDDEN &&
                         strv_contains(&planner->covers, placement->outer->fact->path));
    if (layout_reveals(placement) || opens) {
        cover_way(planner, placement);
        STRV_ADD(planner->argv, bind_option(fact), fact->path, fact->path);
    } else if (fact->role == FACT_HIDDEN && placement->after != placement->before &&
               layout_reveals_below(placements, count, index)) {
        cover(planner, fact->path);
    } else if (fact->role == FACT_LINK && origin_is_opening(fact->origin) && fact->target &&
               unseen && !path_within(fact->path, "/proc")) {
        cover_way(planner, placement);
        STRV_ADD(planner->argv, "--symlink", fact->target, fact->path);
    }
}

void bwrap_join(const struct strv *planned, unsigned uid, unsigned gid, struct strv *argv)
{
    for (size_t i = 0; i < planned->count; i++) {
        if (strcmp(planned->items[i], "--unshare-net") != 0) {
            strv_add(argv, planned->items[i]);
            continue;
        }
        strv_add(argv, "--uid");
        strv_addf(argv, "%u", uid);
        strv_add(argv, "--gid");
        strv_addf(argv, "%u", gid);
    }
}

bool bwrap_plan(const struct bwrap_input *input, struct strv *argv, struct error *err)
{
    AUTO_FREE struct placement *placements = layout_place(input->facts);
    if (!placements)
        return error_no_memory(err);
    STRV_ADD(argv, input->program, "--new-session", "--die-with-parent", "--as-pid-1",
             "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts");
    if (input->rules->network.mode != NETWORK_FULL)
        strv_add(argv, "--unshare-net");
    STRV_ADD(argv, "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
             "--perms", "1777", "--tmpfs", "/dev/shm", "--perms", "1777", "--tmpfs", "/tmp");

    struct planner planner = {.argv = argv};
    for (size_t i = 0; i < input->facts->count; i++)
        add_fact(&planner, placements, input->facts->count, i);
    for (size_t i = 0; i < planner.covers.count; i++)
        STRV_ADD(argv, "--remount-ro", planner.covers.items[i]);
    STRV_ADD(argv, "--chdir", "/", "--", input->init_program);
    const bool complete = !argv->failed && !planner.covers.failed;
    strv_free(&planner.covers);
    return complete || error_no_memory(err);
}
