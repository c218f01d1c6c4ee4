/* A request becomes a job, and goes to the approval gate or the queue. */
#include "daemon/core/state.h"
#include "daemon/jobs/approval.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/table.h"
#include "proto/rpc.h"

#include <stdio.h>

static struct job *make(const struct call *call)
{
    static unsigned long long serial;
    struct job *job = calloc(1, sizeof(*job));
    if (!job)
        return NULL;
    struct buf id = {0};
    if (call->id)
        rpc_write_id(&id, call->id);
    job->id_text = call->id ? buf_take(&id) : NULL;
    job->timer = timer_new(job_on_timer, job);
    if (!job->timer || (call->id && !job->id_text)) {
        timer_close(&job->timer);
        free(job->id_text);
        free(job);
        return NULL;
    }
    snprintf(job->name, sizeof(job->name), "j%llu", ++serial);
    job->state = JOB_QUEUED;
    job->approval = "not_required";
    job->step.run = job_on_step;
    job->pipes[0] = job->pipes[1] = job->pipes[2] = job->terminal = -1;
    job->created_at = event_now_ms();
    return job;
}

static bool route(struct job *job, struct error *err)
{
    if (daemon_is_stopping())
        return error_set(err, ERROR_EXECUTION,
                         "the daemon is stopping, so nothing ran; connect again");
    if (!approval_check(job, err))
        return false;
    const bool asks = approval_is_needed(job);
    if (!queue_charge(job, asks, err))
        return false;
    if (asks)
        approval_ask(job);
    else
        queue_add(job);
    return true;
}

bool job_submit(struct call *call, struct request *request, struct error *err)
{
    struct job *job = make(call);
    if (!job)
        return error_no_memory(err);
    job->call = *call;
    job->request = *request;
    *request = (struct request){0};
    const bool settled = job_policy_resolve(&job->request, &job->policy, err);
    table_add(job);
    if (!settled || !route(job, err))
        job_end(job, err);
    return true;
}
