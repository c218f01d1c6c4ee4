#include "src/policy/remembered.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/policy/settings.h"
#include "src/policy/syntax.h"
#include "src/policy/values.h"

#include <string.h>

static const struct {
    const char *key, *flag;
} kinds[GRANT_KINDS] = {
    [GRANT_PROFILE] = {"profile", "--profile"},    [GRANT_WRITE] = {"allow_write", "--allow-write"},
    [GRANT_READ] = {"allow_read", "--allow-read"}, [GRANT_FULL_NETWORK] = {"network", "--network"},
    [GRANT_HOST] = {"allow_host", "--allow-host"}, [GRANT_PUBLISH] = {"publish", "--publish"},
};

const char *remembered_flag(enum grant_kind kind)
{
    return kinds[kind].flag;
}

static json_t *list_of(const json_t *set, enum grant_kind kind)
{
    return json_object_get(set, kinds[kind].key);
}

bool remembered_next(const json_t *set, struct grant_cursor *cursor)
{
    struct grant *grant = &cursor->grant;
    for (; grant->kind < GRANT_KINDS; grant->kind++, cursor->index = 0) {
        grant->value =
            json_string_value(json_array_get(list_of(set, grant->kind), cursor->index++));
        if (grant->value)
            return true;
    }
    return false;
}

static size_t position_of(const json_t *set, struct grant grant)
{
    const json_t *list = list_of(set, grant.kind);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(json_string_value(json_array_get(list, i)), grant.value) == 0)
            return i;
    return SIZE_MAX;
}

bool remembered_has(const json_t *set, struct grant grant)
{
    return position_of(set, grant) != SIZE_MAX;
}

bool remembered_is_empty(const json_t *set)
{
    return !remembered_next(set, &(struct grant_cursor){0});
}

bool remembered_add(json_t *set, struct grant grant)
{
    if (!list_of(set, grant.kind))
        json_object_set_new(set, kinds[grant.kind].key, json_array());
    return !remembered_has(set, grant) &&
           json_array_append_new(list_of(set, grant.kind), json_string(grant.value)) == 0;
}

bool remembered_remove(json_t *set, struct grant grant)
{
    if (json_array_remove(list_of(set, grant.kind), position_of(set, grant)) != 0)
        return false;
    if (json_array_size(list_of(set, grant.kind)) == 0)
        json_object_del(set, kinds[grant.kind].key);
    return true;
}

static void add_list(json_t *set, enum grant_kind kind, const struct strv *values)
{
    for (size_t i = 0; i < values->count; i++)
        remembered_add(set, (struct grant){kind, values->items[i]});
}

json_t *remembered_from_request(const struct request *request)
{
    const struct network *network = &request->network;
    AUTO_STRV struct strv ports = {0};
    for (size_t i = 0; i < network->publish_count; i++)
        strv_addf(&ports, "%u:%u", network->publish[i].outside, network->publish[i].inside);
    const unsigned failures = json_failures();
    AUTO_JSON json_t *set = json_object();
    add_list(set, GRANT_PROFILE, &request->profiles);
    add_list(set, GRANT_WRITE, &request->allow_write);
    add_list(set, GRANT_READ, &request->allow_read);
    if (network->mode == NETWORK_FULL)
        remembered_add(set, (struct grant){GRANT_FULL_NETWORK, "full"});
    add_list(set, GRANT_HOST, &network->allow);
    add_list(set, GRANT_PUBLISH, &ports);
    return ports.failed || json_failures() != failures ? NULL : json_incref(set);
}

json_t *remembered_to_params(const json_t *set)
{
    json_t *hosts = list_of(set, GRANT_HOST);
    json_t *ports = list_of(set, GRANT_PUBLISH);
    json_t *network = list_of(set, GRANT_FULL_NETWORK) ? json_string("full")
                      : hosts || ports ? json_pack("{s:O*, s:O*}", "allow", hosts, "publish", ports)
                                       : NULL;
    return json_pack("{s:O*, s:O*, s:O*, s:o*}", "allow_write", list_of(set, GRANT_WRITE),
                     "allow_read", list_of(set, GRANT_READ), "profile", list_of(set, GRANT_PROFILE),
                     "network", network);
}

static bool read_path(const struct field *field, void *out)
{
    const char *path = "";
    return values_path(field, (void *)&path) && field_append(field, out);
}

static bool read_paths(const struct field *field, void *out)
{
    return field_list(field, REMEMBERED_PER_KIND_MAX, read_path, out);
}

static bool read_names(const struct field *field, void *out)
{
    return field_list(field, REMEMBERED_PER_KIND_MAX, field_append, out);
}

static bool read_hosts(const struct field *field, void *out)
{
    AUTO_STRV struct strv counted = {0};
    return read_names(field, &counted) && values_patterns(field, out);
}

static bool read_full(const struct field *field, void *out)
{
    size_t choice = 0;
    *(enum network_mode *)out = NETWORK_FULL;
    return json_is_array(field->value)
               ? json_array_size(field->value) == 1 ? field_list(field, 1, read_full, out)
                                                    : field_expected(field, "[\"full\"]")
               : field_choice(field, (const char *const[]){"full", NULL}, &choice);
}

static bool read_directories(const struct field *field, void *out)
{
    (void)out;
    struct field member = {.parent = field, .source = field->source};
    const char *identity = NULL;
    json_object_foreach (field->value, member.key, member.value)
        if (!field_text(&member, (void *)&identity))
            return false;
    return json_is_object(field->value) || field_expected(field, "an object");
}

/* Each entry is put in `out`, an object. */
static bool read_entry(const struct field *field, json_t *out)
{
#define AT(member) offsetof(struct request, member)
    static const struct field_key keys[] = {
        {"profile", read_names, AT(profiles), 0},
        {"allow_write", read_paths, AT(allow_write), 0},
        {"allow_read", read_paths, AT(allow_read), 0},
        {"network", read_full, AT(network.mode), 0},
        {"allow_host", read_hosts, AT(network.allow), 0},
        {"publish", values_publications, AT(network), 0},
        {"directories", read_directories, 0, 0},
        {0},
    };
    CLEANUP(request_free) struct request request = {0};
    AUTO_FREE char *folded = path_fold(field->key);
    if (field->key[0] != '/' || !field->key[1] || !folded || strcmp(folded, field->key) != 0)
        return field_fail(field, "must be a project's absolute path, without \"..\" or a final /");
    if (!field_object(field, keys, &request))
        return false;
    json_t *entry = remembered_from_request(&request);
    json_object_set(entry, "directories", json_object_get(field->value, "directories"));
    return json_object_set_new(out, field->key, entry) == 0 || error_no_memory(field->source->err);
}

static bool read_workspaces(const struct field *field, void *out)
{
    struct field member = {.parent = field, .source = field->source};
    json_object_foreach (field->value, member.key, member.value) {
        if (!read_entry(&member, out))
            return false;
        member.position++;
    }
    return json_is_object(field->value) || field_expected(field, "an object");
}

static bool read_version(const struct field *field, void *out)
{
    (void)out;
    if (json_integer_value(field->value) > REMEMBERED_VERSION)
        return field_fail(field, "is %lld, so a newer sbx wrote this file; upgrade sbx",
                          json_integer_value(field->value));
    return json_integer_value(field->value) == REMEMBERED_VERSION || field_fail(field, "must be 1");
}

json_t *remembered_parse(struct field_source *source)
{
    static const struct field_key keys[] = {
        {"version", read_version, 0, 0}, {"workspaces", read_workspaces, 0, 0}, {0}};
    AUTO_JSON json_t *document = syntax_parse(source);
    if (!document)
        return NULL;
    AUTO_JSON json_t *workspaces = json_object();
    const struct field top = {.value = document, .source = source};
    const struct field version = field_member(&top, "version");
    return read_version(&version, NULL) && field_object(&top, keys, workspaces)
               ? json_incref(workspaces)
               : NULL;
}

static bool add_publication(struct network *network, const char *ports, struct error *err)
{
    AUTO_JSON json_t *list = json_pack("[s]", ports);
    const struct field_source source = {.err = err};
    return values_publications(&(struct field){.value = list, .source = &source}, network);
}

static bool add_grant(struct request *request, struct grant grant, struct error *err)
{
    struct network *network = &request->network;
    if (grant.kind < GRANT_FULL_NETWORK) {
        struct strv *list = grant.kind == GRANT_PROFILE ? &request->profiles
                            : grant.kind == GRANT_WRITE ? &request->allow_write
                                                        : &request->allow_read;
        strv_add(list, grant.value);
        return !list->failed || error_no_memory(err);
    }
    request->has_network = true;
    if (network->mode != NETWORK_FULL)
        network->mode = grant.kind == GRANT_FULL_NETWORK ? NETWORK_FULL : NETWORK_ALLOWLIST;
    if (grant.kind == GRANT_HOST)
        return network_add_pattern(&network->allow, grant.value, err);
    return grant.kind != GRANT_PUBLISH || add_publication(network, grant.value, err);
}

/* A sandbox gets its secrets when it starts, and a remembered grant can come later. */
static bool check_no_secrets(const struct policy *policy, struct grant grant, struct error *err)
{
    const struct profile *profile =
        grant.kind == GRANT_PROFILE ? profiles_find(policy, grant.value) : NULL;
    return !profile || !profile->secrets ||
           error_set(err, ERROR_INVALID_PARAMS,
                     "the profile \"%s\" has secrets, which are not remembered; give it to each "
                     "command or session, or set `always` on the secret in the policy",
                     profile->name);
}

bool remembered_require(const struct policy *policy, const struct request *request,
                        const json_t *set, struct rules *rules, struct error *err)
{
    /* It owns the members that a grant adds to, and borrows the rest. */
    struct request wider = *request;
    wider.allow_write = wider.allow_read = wider.profiles = (struct strv){0};
    strv_extend(&wider.allow_write, &request->allow_write);
    strv_extend(&wider.allow_read, &request->allow_read);
    strv_extend(&wider.profiles, &request->profiles);
    bool ok = network_copy(&wider.network, &request->network) || error_no_memory(err);
    for (struct grant_cursor at = {0}; ok && remembered_next(set, &at);)
        ok = check_no_secrets(policy, at.grant, err) && add_grant(&wider, at.grant, err);
    ok = ok && rules_resolve(policy, &wider, rules, err);
    strv_free(&wider.allow_write);
    strv_free(&wider.allow_read);
    strv_free(&wider.profiles);
    network_free(&wider.network);
    return ok;
}

/* Whether the request itself rules the grant out, or makes it needless. Neither is news. */
static bool is_moot(const struct request *request, const struct rules *rules, struct grant grant)
{
    if (grant.kind >= GRANT_FULL_NETWORK)
        return rules->network.mode == NETWORK_FULL ||
               (request->has_network && request->network.mode == NETWORK_NONE);
    return request->mode == MODE_DANGER_FULL_ACCESS ||
           (grant.kind == GRANT_WRITE && request->mode == MODE_READ_ONLY);
}

/* The request's own paths come first in each list, and those after them were remembered. */
static void mark_paths(const struct request *request, json_t *entry, struct rules *rules)
{
    rules->remembered_writes = rules->allow_write.count - request->allow_write.count;
    rules->remembered_reads = rules->revealed.count - request->allow_read.count;
    const char *path = NULL;
    json_t *identity = NULL;
    json_object_foreach (json_object_get(entry, "directories"), path, identity)
        strv_addf(&rules->identities, "%s %s", json_string_value(identity), path);
}

void remembered_apply(const struct policy *policy, const struct request *request, json_t *entry,
                      struct rules *rules, json_t *applied, struct strv *skipped)
{
    AUTO_JSON json_t *own = remembered_from_request(request);
    for (struct grant_cursor at = {0}; remembered_next(entry, &at);) {
        if (is_moot(request, rules, at.grant) || remembered_has(own, at.grant) ||
            !remembered_add(applied, at.grant))
            continue;
        struct rules wider = {0};
        struct error why;
        if (remembered_require(policy, request, applied, &wider, &why)) {
            rules_free(rules);
            *rules = wider;
            continue;
        }
        remembered_remove(applied, at.grant);
        strv_addf(skipped, "the remembered grant %s %s is skipped: %s",
                  remembered_flag(at.grant.kind), at.grant.value, why.text);
    }
    if (!remembered_is_empty(applied))
        mark_paths(request, entry, rules);
}
