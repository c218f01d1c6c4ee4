#include "src/policy/suggest.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/policy/settings.h"

#include <string.h>

/* In a profile's breadth, a wildcard, a socket or the like counts as this many hosts or paths. */
#define BREADTH_OF_MANY 100

/* `value` is a string, or a list of them. */
static void add_texts(struct strv *list, const json_t *value)
{
    if (json_is_string(value))
        strv_add_unique(list, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_is_string(json_array_get(value, i)))
            strv_add_unique(list, json_string_value(json_array_get(value, i)));
}

static bool add_network(struct request *request, const json_t *network, struct error *err)
{
    AUTO_STRV struct strv hosts = {0};
    add_texts(&hosts, json_object_get(network, "allow"));
    request->has_network = true;
    if (json_is_string(network)) {
        network_free(&request->network);
        request->network = (struct network){.mode = NETWORK_FULL};
        return true;
    }
    request->network.mode = NETWORK_ALLOWLIST;
    for (size_t i = 0; i < hosts.count; i++)
        if (!network_add_pattern(&request->network.allow, hosts.items[i], err))
            return false;
    return true;
}

bool suggest_resolve(const struct policy *policy, const struct request *request,
                     const json_t *grant, struct rules *rules)
{
    /* It owns the members that a grant adds to, and borrows the rest. */
    struct request wider = *request;
    struct error err;
    wider.allow_write = wider.allow_read = wider.profiles = (struct strv){0};
    wider.network = (struct network){0};
    strv_extend(&wider.allow_write, &request->allow_write);
    strv_extend(&wider.allow_read, &request->allow_read);
    strv_extend(&wider.profiles, &request->profiles);
    add_texts(&wider.allow_write, json_object_get(grant, "allow_write"));
    add_texts(&wider.allow_read, json_object_get(grant, "allow_read"));
    add_texts(&wider.profiles, json_object_get(grant, "profile"));
    if (json_object_get(grant, "mode"))
        wider.mode = MODE_WORKSPACE_WRITE;
    const json_t *network = json_object_get(grant, "network");
    const bool ok = network_copy(&wider.network, &request->network) &&
                    (!network || add_network(&wider, network, &err)) &&
                    rules_resolve(policy, &wider, rules, &err);
    strv_free(&wider.allow_write);
    strv_free(&wider.allow_read);
    strv_free(&wider.profiles);
    network_free(&wider.network);
    return ok;
}

static bool is_permitted(const struct policy *policy, const struct request *request,
                         const json_t *grant)
{
    CLEANUP(rules_free) struct rules rules = {0};
    return grant && suggest_resolve(policy, request, grant, &rules);
}

/* A name from a look-up has no port, and is covered by a pattern with any. */
static bool covers_host(const struct profile *profile, const char *host)
{
    for (size_t i = 0; i < profile->network.allow.count; i++) {
        const char *pattern = profile->network.allow.items[i];
        AUTO_FREE char *bare =
            strndup(pattern, strchr(host, ':') ? strlen(pattern) : strcspn(pattern, ":"));
        if (bare && (network_is_request_rule(host) ? network_pattern_covers(bare, host)
                                                   : network_pattern_names(bare, host)))
            return true;
    }
    return false;
}

/* A protected path in the workspace opens only for a root that names it. */
static bool covers_path(const struct profile *profile, const char *path)
{
    for (size_t i = 0; i < profile->writable_roots.count; i++) {
        const char *root = profile->writable_roots.items[i];
        if (path[0] == '/' ? path_within(path, root) : strcmp(path, root) == 0)
            return true;
    }
    return false;
}

static size_t breadth_of(const struct profile *profile)
{
    size_t many = profile->sockets.count + profile->devices.count + profile->allow_read.count +
                  profile->nested_userns + profile->git_commit + profile->ssh + profile->sign;
    for (size_t i = 0; i < profile->network.allow.count; i++)
        many += profile->network.allow.items[i][0] == '*';
    return many * BREADTH_OF_MANY + profile->network.allow.count + profile->writable_roots.count;
}

static const char *only_text(const json_t *list)
{
    return json_array_size(list) == 1 ? json_string_value(json_array_get(list, 0)) : NULL;
}

json_t *suggest_grant(const struct policy *policy, const struct request *request, json_t *grant)
{
    const char *host = only_text(json_object_get(json_object_get(grant, "network"), "allow"));
    const char *path = only_text(json_object_get(grant, "allow_write"));
    /* An explicit "none" would override a profile's hosts, so the hint says to drop it. */
    struct request asked = *request;
    asked.has_network &= request->network.mode != NETWORK_NONE;
    /* A profile that allows a refused request would allow far more than its rule does. */
    if (host && network_is_request_rule(host) && is_permitted(policy, &asked, grant))
        return json_incref(grant);
    json_t *best = NULL;
    size_t narrowest = SIZE_MAX;
    for (size_t i = 0; i < policy->profile_count; i++) {
        const struct profile *profile = &policy->profiles[i];
        if (profile->network.mode == NETWORK_FULL || breadth_of(profile) >= narrowest ||
            strv_contains(&request->profiles, profile->name) ||
            !((host && covers_host(profile, host)) || (path && covers_path(profile, path))))
            continue;
        AUTO_JSON json_t *candidate = json_pack("{s:s, s:O*}", "profile", profile->name, "mode",
                                                json_object_get(grant, "mode"));
        if (is_permitted(policy, &asked, candidate)) {
            json_decref(best);
            best = json_incref(candidate);
            narrowest = breadth_of(profile);
        }
    }
    return best ? best : is_permitted(policy, &asked, grant) ? json_incref(grant) : NULL;
}

void suggest_no_retries(const struct rules *rules, struct strv *env)
{
    if (rules->network.mode == NETWORK_NONE)
        STRV_ADD(env, "npm_config_fetch_retries=0", "YARN_HTTP_RETRY=0", "PIP_RETRIES=0",
                 "UV_HTTP_RETRIES=0", "CARGO_NET_RETRY=0", "BUNDLE_RETRY=0");
}
