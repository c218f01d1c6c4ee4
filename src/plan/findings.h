/* What a result says besides the command's own outcome: denials, changes and warnings. Pure. */
#pragma once

#include "src/plan/facts.h"

#include <jansson.h>

#define FINDINGS_MAX 64 /* of each kind */
#define FINDINGS_TOLD_MAX 1024

/* JSON arrays, each NULL until it is needed. */
struct findings {
    json_t *denials, *changes, *warnings;
};

/* Adds a denial once. Takes over `grant`, which may be NULL. */
void findings_deny(struct findings *findings, const char *kind, const char *target,
                   const char *rule, json_t *grant);

/* Adds a whole denial once, and takes it over. */
void findings_add_denial(struct findings *findings, json_t *denial);

/* Adds the denial of a look-up. `report` is the name server's address, a space and the name. */
void findings_deny_lookup(struct findings *findings, const char *report);

/* Takes a denial back, because a later attempt succeeded. */
void findings_allow(struct findings *findings, const char *kind, const char *target);

/* Adds the denial of a write to resolved `path`, with the rule and the narrowest grant.
 * `in_place` is false for a write that needs the directory too. */
void findings_deny_write(struct findings *findings, const struct facts *facts, const char *path,
                         bool in_place);

/* Adds the denial of a read from `mask`, which is one of the facts. */
void findings_deny_read(struct findings *findings, const struct facts *facts,
                        const struct fact *mask);

/* The grant of one host pattern. */
json_t *findings_host_grant(const char *pattern);

/* Why `target`, an address and port that is not on loopback, cannot be dialled directly. Sets
 * `grant` to a new reference, or to NULL where no grant can be named. */
const char *findings_direct_rule(const char *target, bool has_proxy, bool tcp, json_t **grant);

/* `moved_to` may be NULL. */
void findings_change(struct findings *findings, const char *path, const char *change,
                     const char *moved_to);

/* Adds each protected path that appeared, was replaced or was removed between two surveys. */
void findings_compare(struct findings *findings, const struct facts *before,
                      const struct facts *after);

/* Adds a warning once. A `truncated` one is added to a full list too, so its text must be fixed. */
void findings_warn(struct findings *findings, const char *code, const char *message);
void findings_add_warnings(struct findings *findings, const struct facts *facts);

/* A deep workspace stays deep, so its warning is marked `repeated` after the first. `told`
 * remembers the last FINDINGS_TOLD_MAX of those, and starts as NULL. */
void findings_mark_repeats(struct findings *findings, const char *workspace, json_t **told);

/* Adds the changes and warnings of `more`. */
void findings_merge(struct findings *findings, const struct findings *more);

/* A new reference to one of the lists, which is empty for NULL. */
json_t *findings_list(json_t *list);
void findings_free(struct findings *findings);
