/* A job from its command's end to its answer. */
#include "daemon/core/current-policy.h"
#include "daemon/core/state.h"
#include "daemon/jobs/approval.h"
#include "daemon/jobs/describe.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/table.h"

/* For a command that never ran, nothing is worth waiting longer for. */
#define UNSTARTED_TIMEOUT_MS 2000

static uint64_t ending_timeout_ms(const struct job *job)
{
    return job->started ? file_system_timeout_ms() : UNSTARTED_TIMEOUT_MS;
}

/* sbx-init reads on, so that a background process neither blocks nor dies of SIGPIPE. */
static void finish_output(struct job *job, struct output_stream *output)
{
    int fd = output_stream_finish(output);
    if (fd >= 0 && job->policy.inside)
        sandbox_send(&job->use, CONTROL_DISCARD, NULL, 0, &fd, 1);
    else
        fd_close(&fd);
}

void job_end(struct job *job, const struct error *err)
{
    static const struct error starved = {.code = ERROR_LIMIT, .text = "out of memory"};
    if (job->state == JOB_ENDING)
        return;
    if (job->state == JOB_APPROVAL)
        approval_withdraw(job);
    approval_release(job);
    job->state = JOB_ENDING;
    job->ended_at = event_now_ms();
    if (err) {
        job->error_copy = malloc(sizeof(*err));
        if (job->error_copy)
            *job->error_copy = *err;
        job->error = job->error_copy ? job->error_copy : &starved;
    }
    queue_release(job);
    list_remove(&job->audit.link);
    input_stop(&job->input);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        finish_output(job, &job->outputs[i]);
    for (size_t i = 0; i < COUNT_OF(job->pipes); i++)
        fd_close(&job->pipes[i]);
    fd_close(&job->terminal);
    if (job->use.sandbox)
        sandbox_leave(&job->use);
    timer_set(job->timer, ending_timeout_ms(job));
    deferred_schedule(&job->step);
}

static void destroy(struct job *job)
{
    list_remove(&job->step.link);
    timer_close(&job->timer);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        output_stream_free(&job->outputs[i]);
    use_free(&job->use);
    buf_free(&job->run_message);
    job_policy_free(&job->policy);
    request_free(&job->request);
    free(job->error_copy);
    free(job->id_text);
    free(job);
    memory_trim_soon();
}

static void answer(struct job *job)
{
    static json_t *told;
    ++*(job->started ? &counters.finished : &counters.refused);
    table_remove(job);
    if (job->error) {
        call_fail(&job->call, job->error);
    } else {
        findings_mark_repeats(&job->use.findings, job->policy.rules.workspace, &told);
        call_reply(&job->call, describe_result(job));
    }
    destroy(job);
}

static void on_recorded(struct audit_waiter *waiter, const char *failure)
{
    struct job *job = CONTAINER_OF(waiter, struct job, audit);
    if (failure)
        findings_warn(&job->use.findings, "audit", failure);
    deferred_schedule(&job->step);
}

void job_on_step(struct deferred_call *deferred)
{
    struct job *job = CONTAINER_OF(deferred, struct job, step);
    if (job->state != JOB_ENDING || job->use.sandbox || list_linked(&job->audit.link))
        return;
    if (!job->closed_out) {
        job->closed_out = true;
        job->audit.done = on_recorded;
        timer_set(job->timer, ending_timeout_ms(job));
        audit_record(job->recorded ? "end" : "refused",
                     job->recorded ? describe_end(job) : describe_refused(job), &job->audit);
    } else if (output_stream_is_done(&job->outputs[0]) && output_stream_is_done(&job->outputs[1])) {
        answer(job);
    }
}

void job_stop_waiting(struct job *job)
{
    if (job->use.sandbox && job->started)
        findings_warn(&job->use.findings, "unprotected",
                      "protected paths could not be checked after the command, because the file "
                      "system did not answer in time");
    if (list_linked(&job->audit.link))
        findings_warn(&job->use.findings, "audit", "the audit log did not answer in time");
    sandbox_abandon(&job->use);
    list_remove(&job->audit.link);
    deferred_schedule(&job->step);
}
