/* Every job, and what is done to several at once. */
#pragma once

#include "daemon/jobs/job.h"
#include "proto/params.h"

void table_add(struct job *job);
void table_remove(struct job *job);
bool table_empty(void);

struct job *table_find(const struct connection *connection, const struct job_target *target,
                       struct error *err);

void table_cancel_all(void);
void table_cancel_connection(struct connection *connection);
void table_cancel_open_sandbox(const struct open_sandbox *open_sandbox);

/* For an open sandbox that is about to be freed. */
void table_forget_open_sandbox(const struct open_sandbox *open_sandbox);

/* Gives end of file to the commands of a client that can send no more. */
void table_end_input(struct connection *connection);

/* `describe` for each job, or for each that awaits approval, the oldest first. */
json_t *table_list(json_t *(*describe)(const struct job *job), bool awaiting_approval);
