/* Refuses a request that asks for more than the policy permits, or for a restriction that its
 * mode cannot enforce. */
#include "src/policy/permit.h"

#include "src/policy/settings.h"

static bool permit_mode(const struct policy *policy, enum mode mode, struct error *err)
{
    if (policy->modes[mode])
        return true;
    AUTO_BUF struct buf permitted = {0};
    for (enum mode other = 0; other < MODE_COUNT; other++)
        if (policy->modes[other])
            buf_printf(&permitted, "%s%s", permitted.length ? " or " : "", mode_name(other));
    return error_set(err, ERROR_POLICY_DENIED,
                     "the policy's `modes` does not permit %s; use %s, or change the policy",
                     mode_name(mode), buf_text(&permitted));
}

static bool is_covered(const struct strv *patterns, const char *pattern)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (network_pattern_covers(patterns->items[i], pattern))
            return true;
    return false;
}

static bool is_published(const struct network *network, struct publication ports)
{
    for (size_t i = 0; i < network->publish_count; i++)
        if (network->publish[i].outside == ports.outside &&
            network->publish[i].inside == ports.inside)
            return true;
    return false;
}

/* The first thing in `network` that the policy neither grants nor lets a request add, or NULL. */
static const char *find_forbidden(const struct policy *policy, const struct network *network)
{
    const struct network *granted = &policy->base.network;
    if (policy->widen.network.any || granted->mode == NETWORK_FULL)
        return NULL;
    if (network->mode == NETWORK_FULL)
        return "the full network";
    for (size_t i = 0; i < network->publish_count; i++)
        if (!is_published(granted, network->publish[i]))
            return "a published port";
    for (size_t i = 0; i < network->allow.count; i++) {
        const char *pattern = network->allow.items[i];
        if (!is_covered(&policy->widen.network.only, pattern) &&
            !is_covered(&granted->allow, pattern))
            return pattern;
    }
    return NULL;
}

static bool grants_writes(const struct profile *profile)
{
    return profile->git_commit || profile->writable_roots.count + profile->fallback_roots.count > 0;
}

static bool only_tightens(const struct profile *profile)
{
    const struct network *network = &profile->network;
    return !grants_writes(profile) && !profile->nested_userns && !profile->secrets &&
           profile->allow_read.count + profile->sockets.count + profile->devices.count == 0 &&
           network->mode != NETWORK_FULL && network->allow.count + network->publish_count == 0;
}

/* A built-in profile may grant only what `widen` would let the request ask for directly. A profile
 * that the policy defines, or names in `widen.profile`, is exempt: the user chose its grants. */
static bool permit_profile(const struct policy *policy, const struct profile *profile,
                           struct error *err)
{
    if (strv_contains(&policy->widen.profile.only, profile->name) || only_tightens(profile))
        return true;
    const char *key = NULL;
    if (!policy->widen.profile.any || ((profile->ssh || profile->sign) && policy->widen.restricted))
        key = "profile";
    else if (profile->built_in && (grants_writes(profile) || profile->devices.count > 0) &&
             !policy->widen.allow_write)
        key = "allow_write";
    else if (profile->built_in && find_forbidden(policy, &profile->network))
        key = "network";
    return !key || error_set(err, ERROR_POLICY_DENIED,
                             "the policy's `widen.%s` does not permit the profile \"%s\"; do "
                             "without it, or list it in the policy's `widen.profile`",
                             key, profile->name);
}

static bool fail_unenforceable(const char *restriction, struct error *err)
{
    return error_set(err, ERROR_INVALID_PARAMS,
                     "%s cannot be enforced in danger_full_access, which has no sandbox; use "
                     "workspace_write, or leave it out",
                     restriction);
}

static bool permit_profiles(const struct policy *policy, const struct request *request,
                            struct error *err)
{
    for (size_t i = 0; i < request->profiles.count; i++) {
        const char *name = request->profiles.items[i];
        const struct profile *profile = profiles_find(policy, name);
        if (!profile) {
            AUTO_BUF struct buf known = {0};
            profiles_list_names(policy, &known);
            return error_set(err, ERROR_INVALID_PARAMS,
                             "`profile` names \"%s\", which is no profile; there are: %s",
                             field_show(name).text, buf_text(&known));
        }
        if (!permit_profile(policy, profile, err))
            return false;
        if (request->mode == MODE_DANGER_FULL_ACCESS && profile->secrets)
            return fail_unenforceable("a `profile` with `secrets`", err);
        if (request->mode == MODE_DANGER_FULL_ACCESS && profile->private_home)
            return fail_unenforceable("the `profile` private-home", err);
        if (request->mode == MODE_DANGER_FULL_ACCESS &&
            (profile->deny_read.count > 0 || profile->network.deny.count > 0))
            return fail_unenforceable("a `profile` with `deny_read` or `network.deny`", err);
    }
    return true;
}

static bool permit_unconfined(const struct request *request, struct error *err)
{
    if (request->secrets)
        return fail_unenforceable("`secrets`", err);
    if (request->deny_read.count > 0)
        return fail_unenforceable("`deny_read`", err);
    if (request->has_network && request->network.mode != NETWORK_FULL)
        return fail_unenforceable("a `network` other than \"full\"", err);
    return true;
}

static bool permit_confined(const struct policy *policy, const struct request *request,
                            struct error *err)
{
    if (request->allow_write.count > 0 && request->mode == MODE_READ_ONLY)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`allow_write` cannot be used in read_only; use workspace_write, with "
                         "the directory to write as `workspace`");
    if (request->allow_write.count > 0 && !policy->widen.allow_write)
        return error_set(err, ERROR_POLICY_DENIED,
                         "the policy's `widen.allow_write` does not permit `allow_write`; do "
                         "without it, or add the path to the policy's `writable_roots`");
    if (request->allow_read.count > 0 && !policy->widen.allow_read)
        return error_set(err, ERROR_POLICY_DENIED,
                         "the policy's `widen.allow_read` does not permit `allow_read`; do without "
                         "it, set that key to true, or add the path to the policy's `allow_read`");
    CLEANUP(network_free) struct network bound = {0};
    if (!bindings_permit(policy, request, &bound.allow, err))
        return false;
    const char *forbidden = find_forbidden(policy, &bound);
    if (forbidden)
        return error_set(err, ERROR_POLICY_DENIED,
                         "the policy's `widen.network` does not let `secrets` ask for %s; do "
                         "without it, or change the policy",
                         forbidden);
    forbidden = find_forbidden(policy, &request->network);
    return !forbidden || error_set(err, ERROR_POLICY_DENIED,
                                   "the policy's `widen.network` does not let `network` ask for "
                                   "%s; do without it, or change the policy",
                                   forbidden);
}

bool permit_request(const struct policy *policy, const struct request *request, struct error *err)
{
    if (!permit_mode(policy, request->mode, err) || !permit_profiles(policy, request, err))
        return false;
    return request->mode == MODE_DANGER_FULL_ACCESS ? permit_unconfined(request, err)
                                                    : permit_confined(policy, request, err);
}
