#include "daemon/jobs/last-denial.h"

#include "src/base/json.h"

#include <string.h>

static json_t *latest; /* the oldest first */

static bool says(const json_t *denial, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(denial, key));
    return value && strcmp(value, text) == 0;
}

void last_denial_note(const char *workspace, const json_t *denials, bool failed)
{
    AUTO_JSON json_t *shown = json_array_size(denials) > 0 ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(denials); i++) {
        const json_t *denial = json_array_get(denials, i);
        if (failed || (says(denial, "kind", "read") && !says(denial, "rule", "credential")))
            json_array_append_new(shown, json_deep_copy(denial));
    }
    if (json_array_size(shown) == 0)
        return;
    if (!latest)
        latest = json_object();
    json_object_del(latest, workspace);
    if (json_object_size(latest) >= LAST_DENIAL_WORKSPACES_MAX)
        json_object_del(latest, json_object_iter_key(json_object_iter(latest)));
    json_object_set(latest, workspace, shown);
}

json_t *last_denials(void)
{
    return latest;
}
