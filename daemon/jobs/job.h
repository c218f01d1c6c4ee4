/* One `exec`, from its admission to its answer. */
#pragma once

#include "daemon/core/audit.h"
#include "daemon/jobs/input.h"
#include "daemon/jobs/job-policy.h"
#include "daemon/jobs/output.h"
#include "src/base/sha256.h"

enum job_state { JOB_APPROVAL, JOB_QUEUED, JOB_STARTING, JOB_RUNNING, JOB_ENDING };
enum end_reason { END_NATURAL, END_TIMED_OUT, END_CANCELLED };

struct job {
    struct link link, in_connection, in_queue;
    char name[24];
    struct call call;
    char *id_text;
    struct request request;
    struct job_policy policy;
    const char *approval;              /* as in a result */
    uint64_t expires_at;               /* of the wait for it */
    char fingerprint[SHA256_HEX_SIZE]; /* of the terms that were asked or remembered */
    size_t weight;                     /* charged while it waits */

    enum job_state state;
    enum end_reason end_reason;
    struct timer *timer;
    struct deferred_call step;
    struct sandbox_use use;
    struct limit_plan limits;
    struct audit_waiter audit;
    struct buf run_message; /* built while the start is being recorded */
    bool has_slot, is_starting;
    bool recorded; /* the audit log has its start */
    bool started, exited, killed, closed_out;
    uint64_t pending_signals;

    int pipes[3]; /* our ends of stdout, stderr and a "pipe" stdin, until it has started */
    int terminal;
    bool resize_pending; /* its order names an older size */
    struct input input;
    struct output_stream outputs[2];

    uint64_t created_at, started_at, ended_at;
    struct control_exit exit;
    const struct error *error; /* why it has no result */
    struct error *error_copy;
};

/* Takes over the call and the request if it succeeds. */
bool job_submit(struct call *call, struct request *request, struct error *err);

/* For the queue, which has given it a slot. */
void job_start(struct job *job);

/* SIGTERM, then SIGKILL after the grace period. One that is not running just ends. */
void job_cancel(struct job *job, enum end_reason end_reason);

void job_signal(struct job *job, int signal);
void job_resize(struct job *job, struct terminal_size size);

/* Ends a job whose command is not running, with an error if `err` is not NULL. The answer
 * follows once its sandbox, its output and the audit log are done with it. */
void job_end(struct job *job, const struct error *err);

/* Answers an ending job without waiting any longer for a file system. */
void job_stop_waiting(struct job *job);

/* For job_submit: the timer's and the step's callbacks. */
void job_on_timer(void *context);
void job_on_step(struct deferred_call *deferred);
