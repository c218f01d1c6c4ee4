#include "daemon/sandbox/forbidden.h"

#include "daemon/core/host.h"
#include "daemon/loop/worker.h"
#include "src/base/path.h"
#include "src/enforce/evict.h"
#include "src/os/reading.h"
#include "src/plan/layout.h"
#include "src/survey/resolve.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static struct link active, overlaps;

void overlap_begin(struct overlap *overlap)
{
    list_append(&overlaps, &overlap->link);
}

void overlap_end(struct overlap *overlap)
{
    list_remove(&overlap->link);
    strv_free(&overlap->settings);
}

static void add_all(struct strv *list, const struct strv *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        strv_add_unique(list, paths->items[i]);
    list->failed |= paths->failed;
}

/* Adds those of `paths` that the plan's commands could create, unless it forbids them itself. */
static void inherit(struct forbidden *forbidden, const struct strv *paths)
{
    const struct plan *plan = forbidden->plan;
    forbidden->settings.failed |= paths->failed;
    if (paths == &plan->missing_settings || strv_equal(paths, &plan->missing_settings))
        return;
    for (size_t i = 0; i < paths->count; i++)
        if (facts_writable(&plan->facts, paths->items[i]) &&
            !strv_contains(&plan->missing_settings, paths->items[i]))
            strv_add_unique(&forbidden->settings, paths->items[i]);
}

bool forbidden_add(struct forbidden *forbidden, struct plan *plan, struct overlap *overlap)
{
    ASSERT_ON_LOOP();
    struct plan *earlier = forbidden->plan;
    forbidden->plan = plan_hold(plan);
    if (!earlier)
        list_append(&active, &forbidden->link);
    if (earlier && earlier != plan) {
        inherit(forbidden, &earlier->missing_settings);
        add_all(&forbidden->others, &earlier->missing_others);
    }
    plan_release(&earlier);
    inherit(forbidden, &overlap->settings);
    overlap_end(overlap);
    LIST_EACH (other, &active, struct forbidden, link) {
        if (other != forbidden) {
            inherit(forbidden, &other->plan->missing_settings);
            inherit(forbidden, &other->settings);
        }
    }
    return !forbidden->settings.failed && !forbidden->others.failed;
}

bool forbidden_may_exist(const struct forbidden *forbidden, const struct plan *current)
{
    const struct plan *plan = forbidden->plan;
    return forbidden->settings.count + forbidden->others.count > 0 ||
           (plan && plan != current &&
            plan->missing_settings.count + plan->missing_others.count +
                    plan->facts.empty_submodules.count >
                0);
}

static void evict_all(const struct strv *paths, bool settings, const char *was, const char *now,
                      struct findings *findings)
{
    for (size_t i = 0; i < paths->count; i++) {
        char path[2 * PATH_MAX];
        const bool moved = path_below(paths->items[i], was);
        snprintf(path, sizeof(path), "%s%s", moved ? now : "",
                 paths->items[i] + (moved ? strlen(was) : 0));
        if (settings)
            evict_setting(path, this_host->own.state_dir, findings);
        else
            evict_path(path, findings);
    }
}

/* Commands can fill an empty submodule once the host has removed the directory that was read-only.
 * While that stays, a `.git` in it is the user's. */
static void evict_from_replaced_submodules(const struct facts *facts, struct findings *findings)
{
    for (size_t i = 0; i < facts->empty_submodules.count; i++) {
        const char *path = facts->empty_submodules.items[i];
        const struct fact *was = layout_decider(facts, path);
        AUTO_FOUND struct found now = {0};
        struct error err;
        if (was && resolve_path(NULL, NULL, path, &now, &err) &&
            fact_same_file(was, &(struct fact){.device = now.device,
                                               .inode = now.inode,
                                               .born = now.born,
                                               .kind = now.kind}))
            continue;
        AUTO_FREE char *dot_git = reading_join(path, ".git");
        if (dot_git)
            evict_setting(dot_git, this_host->own.state_dir, findings);
    }
}

void forbidden_evict(const struct forbidden *forbidden, struct findings *findings)
{
    const struct plan *plan = forbidden->plan;
    if (!plan)
        return;
    const char *was = plan->facts.workspace;
    AUTO_FREE char *moved = plan_find_workspace(plan);
    const char *now = moved ? moved : was;
    evict_all(&plan->missing_others, false, was, now, findings);
    evict_all(&forbidden->others, false, was, now, findings);
    evict_all(&plan->missing_settings, true, was, now, findings);
    evict_all(&forbidden->settings, true, was, now, findings);
    evict_from_replaced_submodules(&plan->facts, findings);
}

void forbidden_clear(struct forbidden *forbidden, bool untouched)
{
    ASSERT_ON_LOOP();
    LIST_EACH (overlap, &overlaps, struct overlap, link) {
        if (untouched || !forbidden->plan)
            break;
        add_all(&overlap->settings, &forbidden->plan->missing_settings);
        add_all(&overlap->settings, &forbidden->settings);
    }
    list_remove(&forbidden->link);
    plan_release(&forbidden->plan);
    strv_free(&forbidden->settings);
    strv_free(&forbidden->others);
}
