/* The grants that are remembered for workspaces, as last read from their file. For the loop only.
 * src/policy/remembered.h describes a grant set. */
#pragma once

#include "src/base/list.h"
#include "src/policy/rules.h"

/* rules_resolve with the workspace's remembered grants. `used` gets an opaque string for each that
 * was applied. */
bool grants_resolve(const struct request *request, struct rules *rules, struct strv *used,
                    struct error *err);

/* The same, with only those grants that are in `among`, unless that is NULL. `warnings` gets a
 * message for each grant that was skipped against the user's expectation. */
bool grants_resolve_among(const struct request *request, const struct strv *among,
                          struct rules *rules, struct strv *used, struct strv *warnings,
                          struct error *err);

/* Whether every one is still granted. */
bool grants_hold(const struct strv *used);

/* Rises with each change. */
uint64_t grants_generation(void);

/* Reads the file. Blocks, so call it before the loop runs. */
void grants_read_first(void);

/* `changed` is called after each change. */
void grants_on_change(void (*changed)(void));

/* A new grant set of those in `used`. */
json_t *grants_describe(const struct strv *used);

/* Every workspace's entry, by its resolved path. Borrowed, and may be NULL. */
json_t *grants_workspaces(void);

/* Why the file grants nothing, or NULL. */
const char *grants_failure(void);

/* In the form of `status`'s `grants`. */
json_t *grants_status(void);

/* Cancel with list_remove. */
struct grants_waiter {
    struct link link;
    void (*done)(struct grants_waiter *waiter);
};

/* Reads the file again if it has changed, and finds out which directory `workspace` now names.
 * Either argument may be NULL. False when memory ran out; else `done` is called, later. */
bool grants_refresh(const char *workspace, struct grants_waiter *waiter);
