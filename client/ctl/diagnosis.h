/* The client's side of the `diagnose` method. Does no I/O. */
#pragma once

#include "proto/output.h"
#include "src/base/json.h"

/* How much of each stream is looked at: half from its start, and half from its end. */
#define DIAGNOSIS_KEPT (32 * KIB)

/* Which denials the caller shows. */
enum diagnosis_scope {
    DIAGNOSE_FAILURE, /* the causes of a failure */
    DIAGNOSE_ANY_END, /* those, and a successful command's writes and sockets */
    DIAGNOSE_ALL,     /* every one */
};

/* The method's params for a command that was run with `exec`, or NULL if there is nothing to ask
 * about. */
json_t *diagnosis_params(const json_t *exec, const json_t *result, const struct capture streams[2],
                         enum diagnosis_scope scope);

/* A new reference to `result` with the `denials` and `notes` of `diagnosis`, which may be NULL. */
json_t *diagnosis_apply(json_t *result, json_t *diagnosis);
