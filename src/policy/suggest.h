/* Chooses the grant to suggest for a denial, among those that the policy would accept. Pure. */
#pragma once

#include "src/policy/rules.h"

/* The rules that `request` would get with `grant` added, which is in the form of a denial's. False
 * if the policy would refuse that. `rules` must be empty. */
bool suggest_resolve(const struct policy *policy, const struct request *request,
                     const json_t *grant, struct rules *rules);

/* A new reference to what should be suggested in place of `grant`: the narrowest permitted profile
 * that covers its host or path, else `grant` itself. NULL if the policy permits neither. */
json_t *suggest_grant(const struct policy *policy, const struct request *request, json_t *grant);

/* Adds the variables that keep package managers from retrying, if there is no network to wait
 * for. */
void suggest_no_retries(const struct rules *rules, struct strv *env);
