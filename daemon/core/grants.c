#include "daemon/core/grants.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/grants-file.h"
#include "daemon/core/log.h"
#include "daemon/loop/worker.h"
#include "src/base/json.h"
#include "src/policy/remembered.h"
#include "src/survey/resolve.h"

#include <string.h>

#define PLACES_MAX 1024

/* A string of `used` is the workspace, this, the kind as a digit, and the value. No resolved path
 * holds it. */
#define SEPARATOR "//"

static struct {
    struct grants_reading file;
    /* [resolved path, identity] by a workspace as requests spell it, the oldest first. */
    json_t *places;
    uint64_t generation;
    void (*changed)(void);
} grants;

struct refresh {
    struct work work;
    struct link waiters;
    char *workspace;
    bool had_grants;
    struct grants_reading file;
    json_t *place;
};

static const char *resolved_path(const char *workspace)
{
    const json_t *place = json_object_get(grants.places, workspace);
    return place ? json_string_value(json_array_get(place, 0)) : workspace;
}

/* Whether `workspace` names another directory than the one that its grants were given to. */
static bool is_replaced(const char *workspace)
{
    const char *path = resolved_path(workspace);
    const json_t *entry = json_object_get(grants.file.workspaces, path);
    const json_t *then = json_object_get(json_object_get(entry, "directories"), path);
    const json_t *now = json_array_get(json_object_get(grants.places, workspace), 1);
    return then && now && !json_equal(then, now);
}

static json_t *entry_of(const char *workspace)
{
    return is_replaced(workspace)
               ? NULL
               : json_object_get(grants.file.workspaces, resolved_path(workspace));
}

static struct grant grant_of(const char *used)
{
    const char *rest = strstr(used, SEPARATOR) + strlen(SEPARATOR);
    return (struct grant){(enum grant_kind)(rest[0] - '0'), rest + 1};
}

json_t *grants_describe(const struct strv *used)
{
    json_t *set = json_object();
    for (size_t i = 0; i < used->count; i++)
        remembered_add(set, grant_of(used->items[i]));
    return set;
}

bool grants_hold(const struct strv *used)
{
    for (size_t i = 0; i < used->count; i++) {
        const char *item = used->items[i];
        AUTO_FREE char *workspace = strndup(item, (size_t)(strstr(item, SEPARATOR) - item));
        if (!workspace || !remembered_has(entry_of(workspace), grant_of(item)))
            return false;
    }
    return true;
}

/* A new reference to `entry`, less the grants that are not in `among`. */
static json_t *narrow(json_t *entry, const struct strv *among)
{
    if (!among)
        return json_incref(entry);
    json_t *kept = json_pack("{s:O*}", "directories", json_object_get(entry, "directories"));
    for (size_t i = 0; i < among->count; i++)
        if (remembered_has(entry, grant_of(among->items[i])))
            remembered_add(kept, grant_of(among->items[i]));
    return kept;
}

bool grants_resolve_among(const struct request *request, const struct strv *among,
                          struct rules *rules, struct strv *used, struct strv *warnings,
                          struct error *err)
{
    if (!rules_resolve(current_policy(), request, rules, err))
        return false;
    const char *workspace = request->workspace ? request->workspace : request->cwd;
    if (is_replaced(workspace) && request->mode != MODE_DANGER_FULL_ACCESS)
        strv_addf(warnings,
                  "the grants remembered for %s are skipped, because another directory has taken "
                  "its place; allow them again, or run `sbxctl revoke --all` there",
                  workspace);
    if (!entry_of(workspace))
        return true;
    AUTO_JSON json_t *entry = narrow(entry_of(workspace), among);
    AUTO_JSON json_t *applied = json_object();
    remembered_apply(current_policy(), request, entry, rules, applied, warnings);
    for (struct grant_cursor at = {0}; remembered_next(applied, &at);)
        strv_addf(used, "%s" SEPARATOR "%d%s", resolved_path(workspace), (int)at.grant.kind,
                  at.grant.value);
    if (!used->failed && rules_complete(rules))
        return true;
    rules_free(rules);
    return error_no_memory(err);
}

bool grants_resolve(const struct request *request, struct rules *rules, struct strv *used,
                    struct error *err)
{
    AUTO_STRV struct strv warnings = {0};
    return grants_resolve_among(request, NULL, rules, used, &warnings, err);
}

uint64_t grants_generation(void)
{
    ASSERT_ON_LOOP();
    return grants.generation;
}

void grants_on_change(void (*changed)(void))
{
    grants.changed = changed;
}

json_t *grants_workspaces(void)
{
    return grants.file.workspaces;
}

const char *grants_failure(void)
{
    return grants.file.serial && !grants.file.workspaces ? grants.file.err.text : NULL;
}

json_t *grants_status(void)
{
    AUTO_FREE char *path = grants_file_path();
    return json_pack("{s:o, s:I, s:o}", "path", json_text(path), "workspaces",
                     (json_int_t)json_object_size(grants.file.workspaces), "error",
                     json_text(grants_failure()));
}

static void look(struct work *work)
{
    struct refresh *refresh = CONTAINER_OF(work, struct refresh, work);
    grants_file_read(&refresh->file);
    if (!refresh->workspace ||
        (!refresh->had_grants && json_object_size(refresh->file.workspaces) == 0))
        return;
    char identity[RESOLVE_IDENTITY_SIZE];
    AUTO_FREE char *path = realpath(refresh->workspace, NULL);
    if (path && resolve_identity(path, identity))
        refresh->place = json_pack("[o, s]", json_text(path), identity);
}

/* These two say whether that changes what is granted. */
static bool adopt_file(struct grants_reading *file)
{
    if (file->serial <= grants.file.serial)
        return false;
    const bool changed =
        json_object_size(file->workspaces) + json_object_size(grants.file.workspaces) > 0 &&
        !json_equal(file->workspaces, grants.file.workspaces);
    if (!file->workspaces && !grants_failure())
        log_line(LOG_ERROR, "%s (no remembered grant applies)", file->err.text);
    json_decref(grants.file.workspaces);
    grants.file = *file;
    file->workspaces = NULL;
    return changed;
}

void grants_read_first(void)
{
    struct grants_reading file = {0};
    grants_file_read(&file);
    adopt_file(&file);
}

static bool adopt_place(const char *workspace, json_t *place)
{
    if (!place || json_equal(place, json_object_get(grants.places, workspace)))
        return false;
    const json_t *before = entry_of(workspace);
    const bool was_replaced = is_replaced(workspace);
    if (!grants.places)
        grants.places = json_object();
    while (json_object_size(grants.places) >= PLACES_MAX)
        json_object_del(grants.places, json_object_iter_key(json_object_iter(grants.places)));
    json_object_set(grants.places, workspace, place);
    json_object_set(grants.places, resolved_path(workspace), place);
    return entry_of(workspace) != before || is_replaced(workspace) != was_replaced;
}

static void finish_refresh(struct work *work)
{
    struct refresh *refresh = CONTAINER_OF(work, struct refresh, work);
    const bool edited = adopt_file(&refresh->file);
    if (adopt_place(refresh->workspace, refresh->place) || edited) {
        grants.generation++;
        grants.changed();
    }
    struct link *link = list_pop(&refresh->waiters);
    if (link) {
        struct grants_waiter *waiter = CONTAINER_OF(link, struct grants_waiter, link);
        waiter->done(waiter);
    }
    json_decref(refresh->file.workspaces);
    json_decref(refresh->place);
    free(refresh->workspace);
    free(refresh);
}

bool grants_refresh(const char *workspace, struct grants_waiter *waiter)
{
    struct refresh *refresh = calloc(1, sizeof(*refresh));
    if (!refresh || (workspace && !(refresh->workspace = strdup(workspace)))) {
        free(refresh);
        return false;
    }
    refresh->work = (struct work){.run = look, .done = finish_refresh};
    refresh->had_grants = json_object_size(grants.file.workspaces) > 0;
    refresh->file.stamp = grants.file.stamp;
    if (waiter)
        list_append(&refresh->waiters, &waiter->link);
    worker_submit(&refresh->work);
    return true;
}
