/* Filters audit records, and formats them for `sbxctl log`. Does no I/O. */
#pragma once

#include "src/base/json.h"

/* NULL and false stand for "any". */
struct record_filter {
    const char *workspace; /* or one under it */
    const char *job, *event, *mode;
    const char *since;   /* a UTC time in RFC 3339, or the start of one */
    const char *command; /* a part of it */
    bool denied, failed;
};

/* Gives an `end` record the `command` of its `start`. `running` is an object in which this keeps
 * the commands between the two. */
void record_add_command(json_t *record, json_t *running);

bool record_matches(const json_t *record, const struct record_filter *filter);

/* Appends one line, and an indented one for each denial and change. */
void record_show(struct buf *out, const json_t *record);
