/* Turns a command's result into notes for the user: how it ended, what was denied, and which flags
 * would allow that. Does no I/O. */
#pragma once

#include "src/base/json.h"

struct hints_context {
    bool all_denials;      /* list denials even when the command succeeded */
    bool in_open_sandbox;  /* its grants were fixed when it was opened */
    const char *workspace; /* prefix for relative grants; NULL if the user is in it */
};

/* Each of these adds lines to `lines`, escaped and without newlines. */
void hints_ending(struct strv *lines, const json_t *result);
void hints_denials(struct strv *lines, const json_t *result, const struct hints_context *context);
void hints_warnings(struct strv *lines, const json_t *result);

/* One denial or one change, as a phrase. */
void hints_describe_denial(struct buf *out, const json_t *denial);
void hints_describe_change(struct buf *out, const json_t *change);

/* Whether a denial is of a DNS look-up. That has no `grant`, since the name is unknown. */
bool hints_is_name_lookup(const json_t *denial);
