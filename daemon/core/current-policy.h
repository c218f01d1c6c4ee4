/* The policy in force. A reload replaces and frees it, so use it on the loop only, and keep no
 * pointer into it beyond the present callback. */
#pragma once

#include "src/policy/policy.h"

#include <jansson.h>

const struct policy *current_policy(void);

/* The file that it was read from, or NULL for the defaults. */
const char *current_policy_file(void);

/* Rises each time that the policy is replaced. */
uint64_t current_policy_generation(void);

/* The policy's `daemon` section. */
const struct policy_daemon *daemon_limits(void);

/* How long a request waits for a file system. It is longer than a supervisor's own setup timeout,
 * which gives the more precise error. */
uint64_t file_system_timeout_ms(void);

/* Takes over `policy`. `path` is where the file was looked for, or NULL, and must stay valid.
 * Without `from_file`, the policy is the defaults. */
void current_policy_replace(struct policy *policy, const char *path, bool from_file);

/* Records why a reload failed, until the next one succeeds. */
void current_policy_note_failure(const struct error *err);

/* In the form of `status`'s `policy`. */
json_t *current_policy_status(void);
