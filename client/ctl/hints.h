/* Turns a command's result into notes for the user: how it ended, what was denied, and which flags
 * would allow that. Does no I/O. */
#pragma once

#include "src/base/json.h"

struct hints_context {
    bool all_denials;      /* list denials even when the command succeeded */
    bool in_open_sandbox;  /* its grants were fixed when it was opened */
    const char *workspace; /* prefix for relative grants; NULL if the user is in it */
    const json_t *network; /* the request's own `network` param, or NULL */
};

/* Each of these adds lines to `lines`, escaped and without newlines. */
void hints_ending(struct strv *lines, const json_t *result);
void hints_denials(struct strv *lines, const json_t *result, const struct hints_context *context);
void hints_warnings(struct strv *lines, const json_t *result);

/* One denial or one change, as a phrase. */
void hints_describe_denial(struct buf *out, const json_t *denial);
void hints_describe_change(struct buf *out, const json_t *change);

bool hints_succeeded(const json_t *result);

/* One grant that holds those of the first `count` denials, in a form that sbxctl's flags can say.
 */
json_t *hints_combine(const json_t *denials, size_t count);

/* Appends the `sbxctl allow` command that remembers `grant`, which is a denial's or one from
 * hints_combine, for the absolute `workspace`. It can be pasted in any directory. Appends nothing,
 * and returns false, if the grant holds nothing that can be remembered. */
bool hints_allow_line(struct buf *out, const json_t *grant, const char *workspace);

/* Adds what else must be known to follow those grants: directories to make, and risks. */
void hints_conditions(struct strv *lines, const json_t *denials, size_t count);

/* The flags that must be left out for those grants to be accepted beside `network`, or NULL. */
const char *hints_conflict(const json_t *denials, size_t count, const json_t *network);

/* How to keep what a change evicted. Nothing for another change. */
void hints_describe_keeping(struct buf *out, const json_t *change);

/* Whether a denial is of a DNS look-up whose name is unknown, so that it has no `grant`. */
bool hints_is_name_lookup(const json_t *denial);
