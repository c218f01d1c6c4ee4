/* Secrets as a request or the policy binds them to hosts. A set of bindings is a JSON object by
 * variable name, or NULL when it is empty. Each member has `hosts` (patterns in normal form),
 * `headers` (in lower case) and one source:
 *
 *   value     only in a request
 *   env, file, command (with `timeout`), npmrc     only in the policy
 *
 * In a request, a member that is null asks for the policy's secret of that name. */
#pragma once

#include "src/policy/field.h"
#include "src/policy/rules.h"

/* Both read into a json_t *. No message shows a value. */
field_reader bindings_read_request;
field_reader bindings_read_policy;

/* Why a value cannot be used, in words that follow "the value"; or NULL. */
const char *bindings_value_fault(const char *value, size_t length);

/* Refuses secrets that the policy does not define or permit. Adds to `hosts` those that the request
 * itself binds, which `widen.network` must permit. */
bool bindings_permit(const struct policy *policy, const struct request *request, struct strv *hosts,
                     struct error *err);

/* The bindings of a request: the policy's with `always`, its profiles', and its own. Of two with
 * one name, the later counts. NULL if there are none. */
json_t *bindings_select(const struct policy *policy, const struct request *request);

/* Adds them to rules whose network is otherwise complete, and hides the policy's secret files. */
bool bindings_apply(const struct policy *policy, const struct request *request, struct rules *rules,
                    struct error *err);

/* Appends, in the form of GIT_CONFIG_PARAMETERS, a credential helper for each bound host. */
void bindings_git_settings(const struct rules *rules, struct buf *out);
