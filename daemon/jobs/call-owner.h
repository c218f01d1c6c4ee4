/* Jobs that are owned by their `exec` call: events become notifications, the result becomes the
 * answer, and the job ends with the connection. A connection's `context` is their job_group. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/rpc/call.h"

/* Takes over the call and the request if it succeeds. */
bool call_jobs_submit(struct call *call, struct request *request, struct error *err);

/* The job whose `exec` on this connection has that `id`, or NULL with `err`. */
struct job *call_jobs_find(const struct connection *connection, const json_t *id,
                           struct error *err);

/* For rpc_hooks: `has_room`, `input_ended`, `closed` and `freed`. */
void call_jobs_resume(struct connection *connection);
void call_jobs_end_input(struct connection *connection);
void call_jobs_cancel(struct connection *connection);
void call_jobs_free(struct connection *connection);
