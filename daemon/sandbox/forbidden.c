#include "daemon/sandbox/forbidden.h"

#include "daemon/core/host.h"
#include "daemon/loop/worker.h"
#include "src/enforce/evict.h"

/* Past this many paths, those that no sandbox is forbidden any more are forgotten. */
#define HISTORY_MAX 4096

/* For each setting's path: how many sandboxes are forbidden it, or if none is, minus the moment at
 * which the last one was cleared. */
static json_t *history;
static json_int_t moment;

uint64_t forbidden_now(void)
{
    return (uint64_t)moment;
}

static bool was_forbidden(const char *path, uint64_t since)
{
    const json_int_t state = json_integer_value(json_object_get(history, path));
    return state > 0 || (uint64_t)-state > since;
}

static bool add_setting(struct forbidden *forbidden, const char *path)
{
    if (strv_contains(&forbidden->settings, path))
        return true;
    if (!history)
        history = json_object();
    json_t *state = json_object_get(history, path);
    if (!state && json_object_set_new_nocheck(history, path, state = json_integer(0)) != 0)
        return false;
    strv_add(&forbidden->settings, path);
    const json_int_t count = json_integer_value(state) > 0 ? json_integer_value(state) : 0;
    return !forbidden->settings.failed && json_integer_set(state, count + 1) == 0;
}

bool forbidden_add(struct forbidden *forbidden, const struct plan *plan, uint64_t since)
{
    ASSERT_ON_LOOP();
    const struct facts *facts = &plan->facts;
    bool ok = true;
    for (const struct fact *fact = facts->items; ok && fact < facts->items + facts->count; fact++) {
        if (fact->evict && fact->origin != ORIGIN_SETTINGS)
            strv_add_unique(&forbidden->others, fact->path);
        /* Seatbelt can deny a name that does not exist, so there only the user can create one. */
        else if (plan_has_mounts(plan) &&
                 (fact->evict ||
                  (fact_protects(fact) && fact->role != FACT_PLACEHOLDER &&
                   was_forbidden(fact->path, since) && facts_writable(facts, fact->path))))
            ok = add_setting(forbidden, fact->path);
    }
    return ok && !forbidden->others.failed;
}

bool forbidden_are_missing(const struct forbidden *forbidden, const struct plan *plan)
{
    size_t missing = 0;
    for (size_t i = 0; i < plan->facts.count; i++) {
        const struct fact *fact = &plan->facts.items[i];
        missing += fact->evict && fact->role == FACT_READ_ONLY &&
                   strv_contains(&forbidden->settings, fact->path);
    }
    return missing == forbidden->settings.count && forbidden->others.count == 0;
}

void forbidden_evict(const struct forbidden *forbidden, struct findings *findings)
{
    for (size_t i = 0; i < forbidden->others.count; i++)
        evict_path(forbidden->others.items[i], findings);
    for (size_t i = 0; i < forbidden->settings.count; i++)
        evict_setting(forbidden->settings.items[i], this_host->own.state_dir, findings);
}

void forbidden_clear(struct forbidden *forbidden)
{
    ASSERT_ON_LOOP();
    if (json_object_size(history) > HISTORY_MAX) {
        for (void *at = json_object_iter(history), *next; at; at = next) {
            next = json_object_iter_next(history, at);
            if (json_integer_value(json_object_iter_value(at)) <= 0)
                json_object_del(history, json_object_iter_key(at));
        }
    }
    moment++;
    for (size_t i = 0; i < forbidden->settings.count; i++) {
        json_t *state = json_object_get(history, forbidden->settings.items[i]);
        const json_int_t count = json_integer_value(state);
        json_integer_set(state, count > 1 ? count - 1 : -moment);
    }
    strv_free(&forbidden->settings);
    strv_free(&forbidden->others);
}
