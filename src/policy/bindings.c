/* Decides which secrets a request gets, and puts their names and hosts into its rules. */
#include "src/policy/bindings.h"

#include "src/base/json.h"
#include "src/net/secret.h"
#include "src/policy/settings.h"

#include <string.h>

static void add_hosts(const json_t *binding, struct strv *list)
{
    size_t index = 0;
    const json_t *host = NULL;
    json_array_foreach (json_object_get(binding, "hosts"), index, host)
        strv_add_unique(list, json_string_value(host));
}

bool bindings_permit(const struct policy *policy, const struct request *request, struct strv *hosts,
                     struct error *err)
{
    const struct permission *permitted = &policy->widen.secrets;
    const char *name = NULL;
    const json_t *binding = NULL;
    json_object_foreach (request->secrets, name, binding) {
        if (json_is_null(binding) && !json_object_get(policy->base.secrets, name))
            return error_set(err, ERROR_INVALID_PARAMS,
                             "the policy's `secrets` lacks %s; define it there, or give your own "
                             "value with --secret %s@HOST",
                             name, name);
        if (!permitted->any && !strv_contains(&permitted->only, name))
            return error_set(err, ERROR_POLICY_DENIED,
                             "the policy's `widen.secrets` does not permit the secret %s; do "
                             "without it, or list it there",
                             name);
        add_hosts(binding, hosts);
    }
    return !hosts->failed || error_no_memory(err);
}

static void put(json_t **set, const char *name, json_t *binding)
{
    if (!*set)
        *set = json_object();
    json_object_set(*set, name, binding);
}

json_t *bindings_select(const struct policy *policy, const struct request *request)
{
    json_t *set = NULL;
    const char *name = NULL;
    json_t *binding = NULL;
    json_object_foreach (policy->base.secrets, name, binding)
        if (json_is_true(json_object_get(binding, "always")))
            put(&set, name, binding);
    for (size_t i = 0; i < request->profiles.count; i++) {
        const struct profile *profile = profiles_find(policy, request->profiles.items[i]);
        json_object_foreach (profile ? profile->secrets : NULL, name, binding)
            put(&set, name, binding);
    }
    json_object_foreach (request->secrets, name, binding)
        put(&set, name,
            json_is_null(binding) ? json_object_get(policy->base.secrets, name) : binding);
    return set;
}

static void hide_files(const struct profile *profile, struct rules *rules)
{
    const char *name = NULL;
    const json_t *binding = NULL;
    json_object_foreach (profile->secrets, name, binding)
        if (json_object_get(binding, "file"))
            strv_add_unique(&rules->hidden, json_string_value(json_object_get(binding, "file")));
}

/* Granting the whole host would lift such a rule. */
static bool has_request_rule(const struct strv *allowed, const char *host)
{
    for (size_t i = 0; i < allowed->count; i++)
        if (network_is_request_rule(allowed->items[i]) &&
            network_patterns_overlap(allowed->items[i], host))
            return true;
    return false;
}

static void bind(const char *name, const json_t *binding, struct rules *rules)
{
    const char *registry = json_string_value(json_object_get(binding, "npmrc"));
    size_t index = 0;
    const json_t *host = NULL;
    rules->network.mode = NETWORK_ALLOWLIST;
    json_array_foreach (json_object_get(binding, "hosts"), index, host) {
        const char *pattern = json_string_value(host);
        if (!has_request_rule(&rules->network.allow, pattern))
            strv_add_unique(&rules->network.allow, pattern);
        strv_addf(&rules->secrets, "%s@%s", name, pattern);
    }
    if (registry)
        strv_addf(&rules->npm_logins, "%s:_authToken=${%s}", registry, name);
}

bool bindings_apply(const struct policy *policy, const struct request *request, struct rules *rules,
                    struct error *err)
{
    hide_files(&policy->base, rules);
    for (size_t i = 0; i < policy->profile_count; i++)
        hide_files(&policy->profiles[i], rules);

    AUTO_JSON json_t *set = bindings_select(policy, request);
    const bool full = rules->network.mode == NETWORK_FULL;
    const bool none = request->has_network && request->network.mode == NETWORK_NONE;
    const char *name = NULL;
    const json_t *binding = NULL;
    json_object_foreach (set, name, binding) {
        if (!full && !none)
            bind(name, binding, rules);
        else if (json_object_get(request->secrets, name) ||
                 (full && !json_is_true(json_object_get(binding, "always"))))
            return error_set(err, ERROR_INVALID_PARAMS,
                             "the secret %s needs the proxy, which the network \"%s\" lacks; list "
                             "the hosts that the command needs with --allow-host instead",
                             name, full ? "full" : "none");
    }
    uint16_t ports[NETWORK_PORTS_MAX];
    size_t count = 0;
    if (json_object_size(set) > SECRETS_MAX)
        return error_set(err, ERROR_LIMIT, "a command can have at most %d secrets", SECRETS_MAX);
    return !set || network_local_ports(&rules->network, ports, &count, err);
}

/* The empty helper drops the user's own, whose stores are hidden. A user name from the URL or from
 * git's settings is kept. Names and patterns hold nothing that would need quoting. */
void bindings_git_settings(const struct rules *rules, struct buf *out)
{
    /* Backwards, so that a host's first secret is the one that counts. */
    for (size_t i = rules->secrets.count; i-- > 0;) {
        const char *entry = rules->secrets.items[i];
        const int length = (int)strcspn(entry, "@");
        const char *host = entry + length + 1;
        buf_printf(out,
                   "%s'credential.https://%s.helper=' 'credential.https://%s.helper=!f() { "
                   "grep -q ^username= || echo username=x-access-token; "
                   "echo \"password=$%.*s\"; }; f'",
                   out->length ? " " : "", host, host, length, entry);
    }
}
