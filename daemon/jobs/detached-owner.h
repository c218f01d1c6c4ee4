/* Jobs that outlive their connection. The `exec` call is answered with the job's name, and the
 * output and the result go only to the job's kept_job. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/rpc/call.h"

/* Takes over the call and the request if it succeeds. `params` are the call's. */
bool detached_submit(struct call *call, json_t *params, struct request *request, struct error *err);
