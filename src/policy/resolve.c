/* Merges the policy, its profiles and a request into rules. */
#include "src/policy/rules.h"

#include "src/base/path.h"
#include "src/policy/permit.h"
#include "src/policy/settings.h"
#include "src/policy/values.h"

#include <string.h>

/* Appends the items of `more` that `list` lacks. `more` must have no duplicates. */
static void merge(struct strv *list, const struct strv *more)
{
    const size_t earlier = list->count;
    for (size_t i = 0; i < more->count; i++) {
        const struct strv before = {.items = list->items, .count = earlier};
        if (!strv_contains(&before, more->items[i]))
            strv_add(list, more->items[i]);
    }
}

static char *make_absolute(const struct rules *rules, const char *path)
{
    AUTO_FREE char *joined = path_join(rules->workspace, path);
    return joined ? path_tidy(joined) : NULL;
}

/* A path as seen from the workspace, or NULL when its text does not lead inside. */
static const char *make_relative(const struct rules *rules, const char *path)
{
    if (path[0] != '/')
        return path;
    if (!path_within(path, rules->workspace))
        return NULL;
    path += strlen(rules->workspace);
    return path + (*path == '/');
}

static bool merge_network(struct network *to, const struct network *from, struct error *err)
{
    if (from->mode == NETWORK_FULL)
        to->mode = NETWORK_FULL;
    else if (to->mode == NETWORK_NONE && from->allow.count + from->publish_count > 0)
        to->mode = NETWORK_ALLOWLIST;
    merge(&to->allow, &from->allow);
    merge(&to->deny, &from->deny);
    for (size_t i = 0; i < from->publish_count; i++)
        if (!request_add_publication(to, from->publish[i], err))
            return false;
    return true;
}

static bool apply_profile(struct rules *rules, const struct profile *profile, struct error *err)
{
    merge(&rules->writable_roots, &profile->writable_roots);
    merge(&rules->fallback_roots, &profile->fallback_roots);
    for (size_t i = 0; i < profile->deny_read.count; i++) {
        const char *path = profile->deny_read.items[i];
        strv_adopt(&rules->deny_read, make_absolute(rules, path));
        if (path[0] != '/')
            strv_add(&rules->deny_inside, path);
    }
    merge(&rules->allow_read, &profile->allow_read);
    merge(&rules->sockets, &profile->sockets);
    merge(&rules->devices, &profile->devices);
    rules->git_commit |= profile->git_commit;
    rules->private_home |= profile->private_home;
    rules->nested_userns |= profile->nested_userns;
    rules->ssh |= profile->ssh;
    rules->sign |= profile->sign;
    return merge_network(&rules->network, &profile->network, err);
}

/* The request's network mode replaces the policy's. Their hosts and ports are combined. */
static bool apply_network(struct network *network, const struct request *request, struct error *err)
{
    if (request->has_network) {
        if (!merge_network(network, &request->network, err))
            return false;
        network->mode = request->network.mode;
    }
    const enum network_mode mode = network->mode;
    if (mode == NETWORK_FULL && network->deny.count > 0)
        return error_set(err, ERROR_POLICY_DENIED,
                         "the policy denies %s, which cannot be enforced with the full network; "
                         "list the hosts that the command needs in `network.allow`",
                         network->deny.items[0]);
    if (mode != NETWORK_ALLOWLIST) {
        network_free(network);
        *network = (struct network){.mode = mode};
        return true;
    }
    uint16_t ports[NETWORK_PORTS_MAX];
    size_t count = 0;
    return network_local_ports(network, ports, &count, err);
}

/* Returns why a request's path could never match a file, or NULL when it is fine. */
static const char *find_fault(const struct rules *rules, const char *given)
{
    const char *inside = make_relative(rules, given);
    if (values_is_glob(inside ? inside : given))
        return "a pattern cannot be enforced; name each file, or their directory";
    if (given[0] == '$')
        return "variables are not expanded; write \"~/\" or the path in full, or start it with "
               "\"./\" if the name really begins with \"$\"";
    if (given[0] == '~' && !rules->home)
        return "the home directory is unknown; give the path in full";
    return NULL;
}

/* One of the request's paths, expanded and tidy, or NULL. */
static char *expand(const struct rules *rules, const char *param, const char *given,
                    struct error *err)
{
    const char *fault = find_fault(rules, given);
    if (fault) {
        error_format(err, ERROR_INVALID_PARAMS, "`%s` has \"%s\": %s", param,
                     field_show(given).text, fault);
        return NULL;
    }
    char *path = paths_expand(given, rules->home);
    if (!path)
        error_no_memory(err);
    return path;
}

static bool add_absolute(const struct rules *rules, const char *param, const struct strv *given,
                         struct strv *paths, struct error *err)
{
    for (size_t i = 0; i < given->count; i++) {
        AUTO_FREE char *path = expand(rules, param, given->items[i], err);
        if (!path)
            return false;
        strv_adopt(paths, make_absolute(rules, path));
    }
    return true;
}

static bool apply_paths(struct rules *rules, const struct request *request, struct error *err)
{
    for (size_t i = 0; i < request->allow_write.count; i++) {
        AUTO_FREE char *path = expand(rules, "allow_write", request->allow_write.items[i], err);
        if (!path)
            return false;
        /* A relative entry must resolve inside the workspace, so "../x" is made absolute. */
        if (path_within(path, ".."))
            strv_adopt(&rules->allow_write, make_absolute(rules, path));
        else
            strv_add(&rules->allow_write, path);
    }
    return add_absolute(rules, "deny_read", &request->deny_read, &rules->hidden, err) &&
           add_absolute(rules, "allow_read", &request->allow_read, &rules->revealed, err);
}

/* Whether `relation(grant, path)` holds for some write grant, both relative to the workspace. */
static bool is_granted(const struct rules *rules, const char *path,
                       bool (*relation)(const char *grant, const char *path))
{
    const struct strv *lists[] = {&rules->allow_write, &rules->writable_roots};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            const char *grant = make_relative(rules, lists[list]->items[i]);
            if (grant && relation(grant, path))
                return true;
        }
    }
    return false;
}

static bool is_same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static void apply_carve_outs(struct rules *rules, const struct policy *policy)
{
    strv_extend(&rules->lifted, &policy->lifted);
    for (size_t i = 0; i < policy->carve_outs.count; i++)
        if (!is_granted(rules, policy->carve_outs.items[i], is_same))
            strv_add(&rules->carve_outs, policy->carve_outs.items[i]);
    for (size_t i = 0; i < policy->guarded.count; i++)
        if (rules->mode == MODE_WORKSPACE_WRITE &&
            strv_contains(&rules->carve_outs, policy->guarded.items[i]))
            strv_add(&rules->guarded, policy->guarded.items[i]);
    for (size_t i = 0; i < policy->scratch.count; i++) {
        const char *path = policy->scratch.items[i];
        if (carve_outs_hold(&rules->carve_outs, path) && !is_granted(rules, path, path_within))
            strv_add(&rules->scratch, path);
    }
}

static bool find_ssh_agent(struct rules *rules, const struct request *request, struct error *err)
{
    static const char prefix[] = "SSH_AUTH_SOCK=/";
    for (size_t i = 0; (rules->ssh || rules->sign) && i < request->env.count; i++)
        if (strncmp(request->env.items[i], prefix, strlen(prefix)) == 0)
            return (rules->ssh_agent = path_tidy(request->env.items[i] + strlen(prefix) - 1)) ||
                   error_no_memory(err);
    return true;
}

static bool confine(const struct policy *policy, const struct request *request, struct rules *rules,
                    struct error *err)
{
    rules->explain = request->explain;
    rules->tmp_size = policy->tmp_size;
    if (request->private_dir && !(rules->private_dir = strdup(request->private_dir)))
        return error_no_memory(err);
    if (!apply_profile(rules, &policy->base, err))
        return false;
    for (size_t i = 0; i < request->profiles.count; i++)
        if (!apply_profile(rules, profiles_find(policy, request->profiles.items[i]), err))
            return false;
    if (!apply_network(&rules->network, request, err) || !apply_paths(rules, request, err))
        return false;
    if (!find_ssh_agent(rules, request, err) || !bindings_apply(policy, request, rules, err))
        return false;
    if (rules->mode == MODE_READ_ONLY)
        rules_drop_writes(rules);
    apply_carve_outs(rules, policy);
    return true;
}

static bool resolve(const struct policy *policy, const struct request *request, struct rules *rules,
                    struct error *err)
{
    rules->mode = request->mode;
    rules->approval = rules_approval(policy, request);
    rules->limits = rules_tighter_limits(policy->limits, request->limits);
    rules->default_processes = policy->default_processes;
    rules->cwd = strdup(request->cwd);
    rules->workspace = strdup(request->workspace ? request->workspace : request->cwd);
    rules->home = policy->home ? strdup(policy->home) : NULL;
    if (!rules->cwd || !rules->workspace || (policy->home && !rules->home))
        return error_no_memory(err);
    strv_extend(&rules->workspaces, &policy->workspaces);

    if (rules->mode == MODE_DANGER_FULL_ACCESS)
        rules->network.mode = NETWORK_FULL;
    else if (!confine(policy, request, rules, err))
        return false;
    return rules_complete(rules) || error_no_memory(err);
}

bool rules_resolve(const struct policy *policy, const struct request *request, struct rules *rules,
                   struct error *err)
{
    *rules = (struct rules){0};
    if (permit_request(policy, request, err) && resolve(policy, request, rules, err))
        return true;
    rules_free(rules);
    return false;
}

enum approval_gate rules_approval(const struct policy *policy, const struct request *request)
{
    return policy->approval == APPROVAL_UNSAFE ? APPROVAL_UNSAFE : request->approval;
}
