/* What a person should be told about a finished command. Pure. */
#pragma once

#include "src/base/json.h"

struct hints_context {
    bool all_denials;      /* even though the command succeeded */
    bool in_open_sandbox;  /* whose grants were fixed when it was opened */
    const char *workspace; /* to put relative grants under; NULL when the reader is there */
};

/* Each adds escaped lines, without newlines. */
void hints_ending(struct strv *lines, const json_t *result);
void hints_denials(struct strv *lines, const json_t *result, const struct hints_context *context);
void hints_warnings(struct strv *lines, const json_t *result);

/* One denial or one change, as a phrase. */
void hints_describe_denial(struct buf *out, const json_t *denial);
void hints_describe_change(struct buf *out, const json_t *change);

/* Such a denial has no `grant`, since the name that was wanted is unknown. */
bool hints_is_name_lookup(const json_t *denial);
