/* Turns a method's JSON params into checked structs. `params` may be NULL. Every failure is
 * ERROR_INVALID_PARAMS or ERROR_LIMIT, names the field, and leaves nothing to free. Strings that
 * are `const` point into `params`. */
#pragma once

#include "src/base/buf.h"
#include "src/policy/request.h"

#include <jansson.h>

enum request_method { REQUEST_EXEC, REQUEST_PLAN, REQUEST_OPEN, REQUEST_CLASSIFY };

bool params_request(json_t *params, enum request_method method, struct request *request,
                    struct error *err);

/* Exactly one is set: the id of this connection's `exec`, or a job's name. */
struct job_target {
    json_t *id;
    const char *job;
};

enum approval_answer { ANSWER_ONCE, ANSWER_ALWAYS, ANSWER_DENY };

bool params_cancel(json_t *params, struct job_target *target, struct error *err);
bool params_signal(json_t *params, struct job_target *target, int *signal, struct error *err);
bool params_resize(json_t *params, struct job_target *target, struct terminal_size *size,
                   struct error *err);
bool params_approve(json_t *params, struct job_target *target, enum approval_answer *answer,
                    struct error *err);

/* Appends the decoded bytes to `data`. */
bool params_write(json_t *params, struct job_target *target, struct buf *data, bool *close,
                  struct error *err);

bool params_close(json_t *params, const char **sandbox, struct error *err);

/* `*workspace` is NULL for every workspace; `*older_than_ms` is 0 for any age. */
bool params_prune(json_t *params, const char **workspace, uint64_t *older_than_ms,
                  struct error *err);

/* Everything here points into `params`. */
struct diagnose_params {
    json_t *exec, *result;
    const char *output;
    bool all;
};

bool params_diagnose(json_t *params, struct diagnose_params *out, struct error *err);

/* For methods that take none. */
bool params_none(json_t *params, struct error *err);

/* "SIGTERM" for SIGTERM; NULL for a signal without a name. */
const char *params_signal_name(int signal);
