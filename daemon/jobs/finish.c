/* A job from its command's end to its answer. */
#include "daemon/jobs/approval.h"
#include "daemon/jobs/describe.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/table.h"
#include "daemon/server.h"

/* For a command that never ran, nothing is worth waiting longer for. */
#define UNSTARTED_PATIENCE_MS 2000

static uint64_t patience(const struct job *job)
{
    return job->started ? server_patience_ms() : UNSTARTED_PATIENCE_MS;
}

/* sbx-init reads on, so that a background process neither blocks nor dies of SIGPIPE. */
static void finish_outlet(struct job *job, struct outlet *outlet)
{
    int fd = outlet_finish(outlet);
    if (fd >= 0 && job->terms.inside)
        sandbox_send(&job->visit, CONTROL_DISCARD, NULL, 0, &fd, 1);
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
    for (size_t i = 0; i < COUNT_OF(job->outlets); i++)
        finish_outlet(job, &job->outlets[i]);
    for (size_t i = 0; i < COUNT_OF(job->pipes); i++)
        fd_close(&job->pipes[i]);
    fd_close(&job->terminal);
    if (job->visit.sandbox)
        sandbox_leave(&job->visit);
    alarm_set(job->alarm, patience(job));
    later_schedule(&job->step);
}

static void destroy(struct job *job)
{
    list_remove(&job->step.link);
    alarm_close(&job->alarm);
    for (size_t i = 0; i < COUNT_OF(job->outlets); i++)
        outlet_free(&job->outlets[i]);
    visit_free(&job->visit);
    buf_free(&job->order);
    terms_free(&job->terms);
    request_free(&job->request);
    free(job->error_copy);
    free(job->id_text);
    free(job);
    server_rest();
}

static void answer(struct job *job)
{
    static json_t *told;
    ++*(job->started ? &server.counters.finished : &server.counters.refused);
    table_remove(job);
    if (job->error) {
        call_fail(&job->call, job->error);
    } else {
        findings_mark_repeats(&job->visit.findings, job->terms.rules.workspace, &told);
        call_reply(&job->call, describe_result(job));
    }
    destroy(job);
}

static void on_recorded(struct audit_waiter *waiter, const char *failure)
{
    struct job *job = CONTAINER_OF(waiter, struct job, audit);
    if (failure)
        findings_warn(&job->visit.findings, "audit", failure);
    later_schedule(&job->step);
}

void job_on_step(struct later *later)
{
    struct job *job = CONTAINER_OF(later, struct job, step);
    if (job->state != JOB_ENDING || job->visit.sandbox || list_linked(&job->audit.link))
        return;
    if (!job->closed_out) {
        job->closed_out = true;
        job->audit.done = on_recorded;
        alarm_set(job->alarm, patience(job));
        audit_record(job->recorded ? "end" : "refused",
                     job->recorded ? describe_end(job) : describe_refused(job), &job->audit);
    } else if (outlet_is_done(&job->outlets[0]) && outlet_is_done(&job->outlets[1])) {
        answer(job);
    }
}

void job_stop_waiting(struct job *job)
{
    if (job->visit.sandbox && job->started)
        findings_warn(&job->visit.findings, "unprotected",
                      "protected paths could not be checked after the command, because the file "
                      "system did not answer in time");
    if (list_linked(&job->audit.link))
        findings_warn(&job->visit.findings, "audit", "the audit log did not answer in time");
    sandbox_abandon(&job->visit);
    list_remove(&job->audit.link);
    later_schedule(&job->step);
}
