/* The param `process`: the umask, niceness and resource limits that a command inherits from its
 * caller. */
#pragma once

#include "src/base/process.h"
#include "src/policy/field.h"

/* A zeroed one gives nothing. */
struct caller {
    struct process_state state;
    bool has_umask, has_nice, has_limit[RESOURCE_COUNT];
};

field_reader caller_read; /* struct caller */

/* The param for `state`; NULL when out of memory. */
json_t *caller_to_json(const struct process_state *state);

/* Replaces what `caller` has with each value that `over` gives. */
void caller_overlay(struct caller *caller, const struct caller *over);

/* What the caller gave, or else the default, as far as `ceiling` goes: that holds the lowest
 * niceness and the highest hard limits to be had. Appends a sentence to `unreached` for each value
 * that was given and had to be cut. */
struct process_state caller_resolve(const struct caller *caller,
                                    const struct process_state *ceiling, struct strv *unreached);
