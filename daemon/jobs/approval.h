/* The approval gate: jobs that wait for a person, and the answers that are remembered. */
#pragma once

#include "daemon/jobs/job.h"
#include "proto/params.h"

#define APPROVALS_REMEMBERED_MAX 4096

/* Fails for a job that the gate refuses outright. */
bool approval_check(struct job *job, struct error *err);

/* False also when an earlier "always" covers it, which is then noted in the job. */
bool approval_is_needed(struct job *job);

/* For a job whose paths have been resolved. Fails, and forgets the answer, if a symlink has taken
 * a remembered command to another workspace or directory. */
bool approval_confirm(struct job *job, const struct facts *facts, struct error *err);

/* For a job that ends. Its "always" is forgotten if it never got as far as approval_confirm. */
void approval_release(const struct job *job);

void approval_ask(struct job *job);
void approval_answer(struct job *job, enum approval_answer answer);
void approval_expire(struct job *job);

/* For a job that ends while it waits. */
void approval_withdraw(struct job *job);

size_t approval_count(void);

/* An entry of `approvals`. */
json_t *approval_describe(const struct job *job);
