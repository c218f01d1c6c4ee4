/* Makes a job from a request, and sends it to the approval gate or the queue. */
#include "daemon/core/state.h"
#include "daemon/jobs/approval.h"
#include "daemon/jobs/describe.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/table.h"
#include "daemon/kept/kept.h"

#include <stdio.h>
#include <string.h>

static void on_sandbox_closing(struct open_sandbox_job *member)
{
    job_cancel(CONTAINER_OF(member, struct job, in_open_sandbox), END_CANCELLED);
}

static void on_sandbox_gone(struct open_sandbox_job *member)
{
    CONTAINER_OF(member, struct job, in_open_sandbox)->policy.open_sandbox = NULL;
}

/* Each daemon counts from j1. A kept job's name outlives the daemon, so it gets a random suffix. */
static bool add_suffix(char *name)
{
    static const char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";
    unsigned char bytes[8];
    if (uv_random(NULL, NULL, bytes, sizeof(bytes), 0, NULL) != 0)
        return false;
    char *end = name + strlen(name);
    *end++ = '-';
    for (size_t i = 0; i < sizeof(bytes); i++)
        *end++ = digits[bytes[i] % (sizeof(digits) - 1)];
    *end = '\0';
    return true;
}

static struct job *make(struct job_owner *owner, bool kept)
{
    static unsigned long long serial;
    struct job *job = calloc(1, sizeof(*job));
    if (!job || !(job->timer = timer_new(job_on_timer, job))) {
        free(job);
        return NULL;
    }
    snprintf(job->name, sizeof(job->name), "j%llu", ++serial);
    if (kept && !add_suffix(job->name)) {
        timer_close(&job->timer);
        free(job);
        return NULL;
    }
    job->owner = owner;
    job->in_open_sandbox =
        (struct open_sandbox_job){.closing = on_sandbox_closing, .gone = on_sandbox_gone};
    job->on_slot = job_start;
    job->state = JOB_NEW;
    job->approval = APPROVAL_NOT_REQUIRED;
    job->step.run = job_on_step;
    job->pipes[0] = job->pipes[1] = job->pipes[2] = job->terminal = -1;
    job->created_at = event_now_ms();
    return job;
}

static bool route(struct job *job, struct error *err)
{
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

static bool keep(struct job *job, struct error *err)
{
    struct job_owner *owner = job->owner;
    if (!job->request.keep_output)
        return true;
    if (job->policy.secrets && owner->exec)
        json_object_set_new(owner->exec, "command", describe_command(&job->request));
    owner->kept = kept_new(job->name, describe_listing(job), json_incref(owner->exec));
    if (!owner->kept)
        return error_no_memory(err);
    if (job->request.detach && job->state == JOB_QUEUED)
        owner->ops->notify(owner, "queued", json_pack("{s:s}", "job", job->name));
    return true;
}

bool job_submit(struct job_owner *owner, struct request *request)
{
    struct error err;
    struct job *job = make(owner, request->keep_output);
    if (!job)
        return false;
    job->request = *request;
    *request = (struct request){0};
    job_policy_conceal(&job->request);
    const bool resolved = job_policy_resolve(&job->request, &job->policy, &err);
    table_add(job);
    if (job->policy.open_sandbox)
        open_sandbox_add_job(job->policy.open_sandbox, &job->in_open_sandbox);
    /* A stop comes first, since it has closed the sandbox that the request may name. */
    if (!daemon_check_running(&err) || !resolved || !route(job, &err) || !keep(job, &err))
        job_end(job, &err);
    return true;
}

void job_approve(struct job *job, enum approval_answer answer)
{
    struct error err;
    if (approval_answer(job, answer, &err))
        queue_add(job);
    else
        job_end(job, &err);
}
