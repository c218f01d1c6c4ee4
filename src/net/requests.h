/* Judges HTTP requests by a sandbox's request rules: the entries of its allow list that have the
 * form "METHODS HOST/PATH". */
#pragma once

#include "src/net/http.h"
#include "src/net/network.h"

/* The `rule` of a refused request's denial. */
#define REQUESTS_DENIAL_RULE "request_rule"

/* Whether `target` is granted only by request rules. Then every request to it must pass
 * requests_check, and nothing but HTTP may reach it. */
bool requests_restrict(const struct network *network, const struct endpoint *target);

/* NULL if `target` is not restricted or a rule allows the request; else why not, as a phrase.
 * `request->path` is as the client sent it, with its query. */
const char *requests_check(const struct network *network, const struct endpoint *target,
                           const struct http_request *request);

/* Appends the narrowest rule that would allow the request: printable ASCII with one space, no
 * quote and no query. False, with nothing appended, if no rule would. */
bool requests_narrowest_rule(const struct endpoint *target, const struct http_request *request,
                             struct buf *rule);
