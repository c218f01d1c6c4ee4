/* Ends a job: leaves its sandbox, logs its end, sends the last output, and gives the owner the
 * result. */
#include "daemon/core/current-policy.h"
#include "daemon/core/state.h"
#include "daemon/jobs/approval.h"
#include "daemon/jobs/describe.h"
#include "daemon/jobs/last-denial.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/table.h"
#include "daemon/kept/kept.h"

/* How long a job whose command never ran waits for a file system before it answers. */
#define UNSTARTED_TIMEOUT_MS 2000

/* Captures of more bytes are encoded off the loop. */
#define ENCODED_ON_LOOP_MAX (256 * KIB)

static uint64_t ending_timeout_ms(const struct job *job)
{
    return job_has_started(job) ? file_system_timeout_ms() : UNSTARTED_TIMEOUT_MS;
}

/* In an open sandbox, a background process may still write to the pipe. sbx-init takes it over and
 * discards what comes, so that the process neither blocks nor dies of SIGPIPE. */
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
    static const struct error no_memory = {.code = ERROR_LIMIT, .text = "out of memory"};
    if (job_is_ending(job))
        return;
    approval_release(job);
    job_set_state(job, JOB_ENDING);
    job->ended_at = event_now_ms();
    if (err) {
        job->error_copy = malloc(sizeof(*err));
        if (job->error_copy)
            *job->error_copy = *err;
        job->error = job->error_copy ? job->error_copy : &no_memory;
    }
    queue_release(job);
    list_remove(&job->grants.link);
    secrets_abandon(&job->secrets);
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
    assert(job->slot == SLOT_NONE && !list_linked(&job->in_queue) &&
           !list_linked(&job->audit.link));
    list_remove(&job->step.link);
    timer_close(&job->timer);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        output_stream_free(&job->outputs[i]);
    undo_capture_abandon(&job->undo);
    json_decref(job->undo.result.files);
    json_decref(job->captures);
    use_free(&job->use);
    buf_free(&job->run_message);
    job_policy_free(&job->policy);
    request_free(&job->request);
    free(job->error_copy);

    free(job);
    memory_trim_soon();
}

/* Takes over `result`. The strings are shared, since they may be large. */
static json_t *with_captures(const struct job *job, json_t *result)
{
    if (job->request.stream || json_object_update(result, job->captures) == 0)
        return result;
    json_decref(result);
    return NULL;
}

static void keep_outcome(const struct job *job, json_t *result)
{
    json_t *copy = with_captures(job, json_deep_copy(result));
    if (daemon_is_stopping() && job->end_reason == END_CANCELLED)
        json_object_set_new(copy, "daemon_stopped", json_true());
    kept_end(job->owner->kept, describe_finished(job), copy, job->error);
}

static void answer(struct job *job)
{
    static json_t *warned_before;
    ++*(job_has_started(job) ? &counters.finished : &counters.refused);
    table_remove(job);
    if (job->policy.open_sandbox)
        open_sandbox_remove_job(job->policy.open_sandbox, &job->in_open_sandbox);
    if (job->outputs[STREAM_STDOUT].lowered || job->outputs[STREAM_STDERR].lowered)
        findings_warn(&job->use.findings, "truncated",
                      "less output than `max_output` was kept, because the memory that all clients "
                      "share was in use; stream the output, or run fewer such commands at once");
    if (job->outputs[STREAM_STDOUT].lost || job->outputs[STREAM_STDERR].lost)
        findings_warn(&job->use.findings, "truncated",
                      "some of the output is missing, because the system ran out of memory or "
                      "could not read it");
    job_policy_warn(&job->policy, &job->use.findings);
    if (!job->error)
        findings_mark_repeats(&job->use.findings, job->policy.rules.workspace, &warned_before);
    json_t *result = job->error ? NULL : describe_result(job);
    if (job->owner->kept)
        keep_outcome(job, result);
    if (job->error)
        job->owner->ops->fail(job->owner, job->error);
    else
        job->owner->ops->succeed(job->owner, with_captures(job, result));
    destroy(job);
}

/* It may run on a worker: nothing else touches the captures of a job whose output is done. */
static void encode_captures(struct offload *task)
{
    static const char *const names[] = {[STREAM_STDOUT] = "stdout", [STREAM_STDERR] = "stderr"};
    struct job *job = CONTAINER_OF(task, struct job, encoding);
    job->captures = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (job->captures && !capture_report(&job->outputs[i].capture, names[i], job->captures)) {
            json_decref(job->captures);
            job->captures = NULL;
        }
        capture_free(&job->outputs[i].capture);
    }
}

static void on_encoded(struct offload *task)
{
    struct job *job = CONTAINER_OF(task, struct job, encoding);
    job->encoded = true;
    deferred_schedule(&job->step);
}

/* Whether the result can be made now. If not, the job gets another step when it can. */
static bool prepare_captures(struct job *job)
{
    if (job->request.stream || job->error || job->encoding.run)
        return !job->encoding.run || job->encoded;
    if (job->outputs[0].charged + job->outputs[1].charged <= ENCODED_ON_LOOP_MAX) {
        encode_captures(&job->encoding);
        return true;
    }
    job->encoding = (struct offload){.run = encode_captures, .done = on_encoded};
    offload_submit(&job->encoding);
    return false;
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
    if (!job_is_ending(job) || job->use.sandbox || list_linked(&job->audit.link))
        return;
    const bool succeeded = job->progress == COMMAND_EXITED && job->end_reason == END_NATURAL &&
                           !job->exit.signal && job->exit.code == 0;
    if (!job_has_started(job))
        undo_capture_abandon(&job->undo);
    undo_capture_end(&job->undo, job->request.undo_on_failure && !succeeded);
    if (job->undo.waiting)
        return;
    if (job->state == JOB_ENDING) {
        job_set_state(job, JOB_ANSWERING);
        if (job->use.plan)
            last_denial_note(job->use.plan->facts.workspace, job->use.findings.denials, !succeeded);
        const bool logged = job->progress != COMMAND_UNLOGGED;
        job->audit.done = on_recorded;
        timer_set(job->timer, ending_timeout_ms(job));
        audit_record(logged ? "end" : "refused", logged ? describe_end(job) : describe_refused(job),
                     &job->audit);
    } else if (output_stream_is_done(&job->outputs[0]) && output_stream_is_done(&job->outputs[1]) &&
               prepare_captures(job)) {
        answer(job);
    }
}

void job_stop_waiting(struct job *job)
{
    if (job->use.sandbox && job_has_started(job))
        findings_warn(&job->use.findings, "unprotected",
                      "protected paths could not be checked after the command, because the file "
                      "system did not answer in time");
    if (list_linked(&job->audit.link))
        findings_warn(&job->use.findings, "audit", "the audit log did not answer in time");
    if (job->undo.capture)
        findings_warn(&job->use.findings, "undo",
                      "what this command changed is still being recorded; `sbxctl history` will "
                      "list it");
    undo_capture_abandon(&job->undo);
    sandbox_abandon(&job->use);
    list_remove(&job->audit.link);
    deferred_schedule(&job->step);
}
