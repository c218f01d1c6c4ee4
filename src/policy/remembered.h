/* Remembered grants: their stored form, and how they widen a request. Pure.
 *
 * A grant set is a JSON object with a list of strings under the name of each kind that it has. A
 * workspace's entry in the file is a grant set that may also have `directories`, which maps each
 * directory that its grants rest on to the identity that it had then. */
#pragma once

#include "src/policy/field.h"
#include "src/policy/rules.h"

#define REMEMBERED_VERSION 1
#define REMEMBERED_FILE_MAX (1 * MIB)
#define REMEMBERED_PER_KIND_MAX 64

/* In the order of applying: a profile may bring the full network, which makes hosts needless. */
enum grant_kind {
    GRANT_PROFILE,
    GRANT_WRITE,
    GRANT_READ,
    GRANT_FULL_NETWORK, /* its one value is "full" */
    GRANT_HOST,
    GRANT_PUBLISH, /* "HOST_PORT:PORT" */
    GRANT_KINDS,
};

struct grant {
    enum grant_kind kind;
    const char *value;
};

/* Steps through a set. Start with a zeroed cursor. */
struct grant_cursor {
    struct grant grant;
    size_t index;
};
bool remembered_next(const json_t *set, struct grant_cursor *cursor);

bool remembered_has(const json_t *set, struct grant grant);
bool remembered_is_empty(const json_t *set);

/* These two say whether the set changed. */
bool remembered_add(json_t *set, struct grant grant);
bool remembered_remove(json_t *set, struct grant grant);

/* The flag of sbxctl that names the kind. */
const char *remembered_flag(enum grant_kind kind);

/* A new set of the grants that a request names. */
json_t *remembered_from_request(const struct request *request);

/* A new object in the form of exec's params. The full network stands in for hosts and ports. */
json_t *remembered_to_params(const json_t *set);

/* Parses the file, and returns its checked `workspaces`, in normal form. */
json_t *remembered_parse(struct field_source *source);

/* The rules of `request` with all of `set`, or a refusal. A path is taken as if the request had
 * named it. */
bool remembered_require(const struct policy *policy, const struct request *request,
                        const json_t *set, struct rules *rules, struct error *err);

/* Widens `rules`, which are those of `request`, by each grant of `entry` that can apply, and adds
 * it to the set `applied`. `skipped` gets a message for each that the policy refuses. */
void remembered_apply(const struct policy *policy, const struct request *request, json_t *entry,
                      struct rules *rules, json_t *applied, struct strv *skipped);
