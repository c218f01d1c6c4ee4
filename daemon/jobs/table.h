/* Every job, from job_submit until its owner has the result. */
#pragma once

#include "daemon/jobs/job.h"

/* These also keep the list of the job's group. */
void table_add(struct job *job);
void table_remove(struct job *job);

bool table_empty(void);

/* The job of that name, or NULL with `err`. */
struct job *table_find(const char *name, struct error *err);

/* Calls `act` for each job, the oldest first. It may remove no job but its own. */
void table_each(void (*act)(struct job *job));

/* `describe` for each job, or for each that awaits approval, the oldest first. */
json_t *table_list(json_t *(*describe)(const struct job *job), bool awaiting_approval);
