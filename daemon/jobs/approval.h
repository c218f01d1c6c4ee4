/* The approval gate: which jobs must wait for a person, and the answers that are remembered. */
#pragma once

#include "daemon/jobs/job.h"

#define APPROVALS_REMEMBERED_MAX 4096

/* Fails for a job that the gate denies without asking. */
bool approval_check(struct job *job, struct error *err);

/* Whether a person must be asked. If an earlier "always" covers the job, it is marked
 * APPROVAL_REMEMBERED instead. */
bool approval_is_needed(struct job *job);

/* Makes the job wait, and tells its owner. */
void approval_ask(struct job *job);

/* These two record how the wait ended. The caller then queues the job if it was approved, and
 * otherwise ends it with `err`. */
bool approval_answer(struct job *job, enum approval_answer answer, struct error *err);
void approval_expire(struct job *job, struct error *err);

/* Call once the job's paths are resolved. An "always" holds only for the resolved workspace and
 * directory where the command first ran. If a symlink now leads elsewhere, this forgets the answer
 * and fails. */
bool approval_confirm(struct job *job, const struct facts *facts, struct error *err);

/* Call when any job ends. An "always" is forgotten if its job never reached approval_confirm. */
void approval_release(struct job *job);

/* How many jobs are waiting. */
size_t approval_count(void);

/* An entry of `approvals`. */
json_t *approval_describe(const struct job *job);
