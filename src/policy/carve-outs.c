/* Reads the policy's `carve_outs`, `guarded` and `scratch`, and holds their defaults. */
#include "src/policy/settings.h"

#include "src/base/path.h"
#include "src/policy/secrets.h"
#include "src/policy/tool-settings.h"

#include <string.h>

/* Besides these, there are the tools' settings, and .env files, which the survey finds by name. */
static const char *const default_carve_outs[] = {".git", "data/agent-sessions", "node_modules",
                                                 ".next", NULL};
static const char *const default_guarded[] = {".git", NULL};
static const char *const default_scratch[] = {
    "node_modules/.vite-temp", "node_modules/.vite",  "node_modules/.cache", "node_modules/.tmp",
    "node_modules/.vitest",    "node_modules/.astro", "node_modules/.mf",    NULL};

/* Returns what is wrong with a tidy relative path, or NULL. */
typedef const char *path_judge(const struct policy *policy, const char *path);

bool carve_outs_hold(const struct strv *carve_outs, const char *path)
{
    const size_t start = (size_t)(path_name(path) - path);
    for (size_t i = 0; start > 0 && i < carve_outs->count; i++)
        if (strlen(carve_outs->items[i]) == start - 1 && path_below(path, carve_outs->items[i]))
            return true;
    return false;
}

static const char *judge_lifted(const struct policy *policy, const char *path)
{
    if (strv_contains(&policy->carve_outs, path))
        return "it is also in `carve_outs.add`; keep one of the two";
    const char *name = path_name(path);
    for (const char *const *known = default_carve_outs; *known; known++)
        if (strcmp(path, *known) == 0 || strcmp(name, *known) == 0)
            return NULL;
    for (const struct tool_setting *setting = tool_settings; setting->path; setting++)
        if (path_within(setting->path, path) || strcmp(name, setting->path) == 0)
            return NULL;
    return secrets_is_env_file(name) || strcmp(path, TOOL_SETTINGS_HOOKS_PATH) == 0
               ? NULL
               : "that is no carve-out; to open part of one, list it in `writable_roots`";
}

static const char *judge_guarded(const struct policy *policy, const char *path)
{
    return strv_contains(&policy->carve_outs, path)
               ? NULL
               : "only a carve-out can be guarded; list it in `carve_outs.add`, and do not lift it";
}

static const char *judge_scratch(const struct policy *policy, const char *path)
{
    return carve_outs_hold(&policy->carve_outs, path)
               ? NULL
               : "scratch space must lie directly inside a carve-out, as node_modules/.cache does";
}

static bool read_judged(const struct field *list, path_judge *judge, const struct policy *policy,
                        struct strv *out)
{
    if (!paths_inside(list, out))
        return false;
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        const struct field item = field_item(list, i);
        AUTO_FREE char *path = path_tidy(json_string_value(item.value));
        if (!path)
            return error_no_memory(list->source->err);
        const char *fault = judge(policy, path);
        if (fault)
            return field_fail(&item, "is \"%s\": %s", field_show(path).text, fault);
    }
    return true;
}

/* The list that the policy gives, else the defaults that still apply. */
static bool read_or_default(const struct field *list, const char *const *defaults,
                            path_judge *judge, const struct policy *policy, struct strv *out)
{
    if (list->value)
        return read_judged(list, judge, policy, out);
    for (; *defaults; defaults++)
        if (!judge(policy, *defaults))
            strv_add(out, *defaults);
    return !out->failed || error_no_memory(list->source->err);
}

static bool read_later(const struct field *field, void *out)
{
    (void)field, (void)out;
    return true;
}

/* A list replaces the defaults, and an object's `add` extends them. */
static bool read_scratch(const struct field *scratch, struct policy *policy)
{
    static const struct field_key keys[] = {{"add", read_later, 0, 0}, {0}};
    if (!json_is_object(scratch->value))
        return read_or_default(scratch, default_scratch, judge_scratch, policy, &policy->scratch);
    const struct field add = field_member(scratch, "add");
    if (!field_object(scratch, keys, policy) ||
        (add.value && !read_judged(&add, judge_scratch, policy, &policy->scratch)))
        return false;
    for (const char *const *path = default_scratch; *path; path++)
        if (!judge_scratch(policy, *path))
            strv_add_unique(&policy->scratch, *path);
    return !policy->scratch.failed || error_no_memory(scratch->source->err);
}

static bool read_changes(const struct field *changes, struct policy *policy)
{
    static const struct field_key keys[] = {
        {"add", paths_inside, offsetof(struct policy, carve_outs), 0},
        {"lift", paths_inside, offsetof(struct policy, lifted), 0},
        {0},
    };
    if (!json_is_object(changes->value))
        return field_expected(changes, "an object with the lists `add` and `lift`");
    const struct field lift = field_member(changes, "lift");
    return field_object(changes, keys, policy) &&
           (!lift.value || read_judged(&lift, judge_lifted, policy, &policy->lifted));
}

/* Lifting a tool's directory, such as ".jj", lifts each of its settings. */
static void add_tool_settings(struct policy *policy)
{
    for (const struct tool_setting *setting = tool_settings; setting->path; setting++) {
        bool lifted = false;
        for (size_t i = 0; i < policy->lifted.count; i++)
            lifted |= path_within(setting->path, policy->lifted.items[i]);
        strv_add_unique(lifted ? &policy->lifted : &policy->carve_outs, setting->path);
    }
}

bool carve_outs_read(const struct field *top, struct policy *policy)
{
    const struct field changes = field_member(top, "carve_outs");
    if (changes.value && !read_changes(&changes, policy))
        return false;
    for (const char *const *name = default_carve_outs; *name; name++)
        if (!strv_contains(&policy->lifted, *name))
            strv_add_unique(&policy->carve_outs, *name);
    add_tool_settings(policy);
    if (policy->carve_outs.failed || policy->lifted.failed)
        return error_no_memory(top->source->err);

    const struct field guarded = field_member(top, "guarded");
    const struct field scratch = field_member(top, "scratch");
    return read_or_default(&guarded, default_guarded, judge_guarded, policy, &policy->guarded) &&
           read_scratch(&scratch, policy);
}
