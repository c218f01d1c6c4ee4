/* The audit log, written in order by a worker. docs/audit.md has the format. */
#pragma once

#include "src/base/list.h"

#include <jansson.h>

/* Cancel with list_remove. `failure` is NULL when the record was written. */
struct audit_waiter {
    struct link link;
    void (*done)(struct audit_waiter *waiter, const char *failure);
    bool dropped;
};

/* Takes over `fields`. `waiter` may be NULL, and is never called from within this. */
void audit_record(const char *event, json_t *fields, struct audit_waiter *waiter);

/* In the form of `status`'s `audit`. */
json_t *audit_status(void);
