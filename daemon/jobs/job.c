/* A job's states, and the steps between them. */
#include "daemon/jobs/job.h"

static bool may_follow(const struct job *job, enum job_state next)
{
    switch (next) {
    case JOB_NEW:
        break;
    case JOB_AWAITING_APPROVAL:
        return job->state == JOB_NEW;
    case JOB_QUEUED:
        return job->state == JOB_NEW || job->state == JOB_AWAITING_APPROVAL;
    case JOB_STARTING:
        return job->state == JOB_QUEUED;
    case JOB_RUNNING:
        return job->state == JOB_STARTING;
    case JOB_TERMINATING:
        return job->state == JOB_RUNNING;
    case JOB_KILLING:
        return job->state == JOB_TERMINATING;
    case JOB_ENDING:
        return !job_is_ending(job);
    case JOB_ANSWERING:
        return job->state == JOB_ENDING;
    }
    return false;
}

void job_set_state(struct job *job, enum job_state state)
{
    ASSERT_ON_LOOP();
    const bool allowed = may_follow(job, state);
    assert(allowed);
    (void)allowed;
    job->state = state;
}

bool job_is_running(const struct job *job)
{
    return job->state == JOB_RUNNING || job->state == JOB_TERMINATING || job->state == JOB_KILLING;
}

bool job_is_ending(const struct job *job)
{
    return job->state == JOB_ENDING || job->state == JOB_ANSWERING;
}
