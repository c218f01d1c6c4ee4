/* One command, from the request until its owner has the result. For the loop only.
 *
 *   NEW -> AWAITING_APPROVAL -> QUEUED -> STARTING -> RUNNING -> TERMINATING -> KILLING
 *    '---------------------------^
 *
 *   each of those --(job_end)--> ENDING -> ANSWERING -> (freed)
 */
#pragma once

#include "daemon/core/audit.h"
#include "daemon/core/grants.h"
#include "daemon/jobs/input.h"
#include "daemon/jobs/job-policy.h"
#include "daemon/jobs/output.h"
#include "daemon/jobs/owner.h"
#include "daemon/loop/offload.h"
#include "daemon/undo/capture.h"
#include "proto/params.h"
#include "src/base/sha256.h"

enum job_state {
    JOB_NEW, /* only within job_submit */
    JOB_AWAITING_APPROVAL,
    JOB_QUEUED,      /* waits for a slot */
    JOB_STARTING,    /* waits for its sandbox, then for the audit log and for undo to save */
    JOB_RUNNING,     /* sbx-init has been sent the command */
    JOB_TERMINATING, /* and then the order to send SIGTERM */
    JOB_KILLING,     /* and then SIGKILL */
    JOB_ENDING,      /* nothing of it runs; its sandbox and workspace are checked for changes */
    JOB_ANSWERING,   /* waits for its end to be in the audit log, and for its output to be sent */
};

/* How far its command got. Each value includes the ones before. */
enum job_progress {
    COMMAND_UNLOGGED,
    COMMAND_LOGGED, /* its start was given to the audit log */
    COMMAND_STARTED,
    COMMAND_EXITED, /* `exit` is valid */
};

enum end_reason { END_NATURAL, END_TIMED_OUT, END_CANCELLED };

/* A result's `approval`. */
enum approval_status {
    APPROVAL_NOT_REQUIRED,
    APPROVAL_PENDING,
    APPROVAL_ONCE,
    APPROVAL_ALWAYS,
    APPROVAL_REMEMBERED, /* an earlier "always" covers it */
    APPROVAL_DENIED,
    APPROVAL_EXPIRED,
};

/* What it counts against in the queue. */
enum job_slot { SLOT_NONE, SLOT_BUILDING, SLOT_RUNNING };

struct job {
    struct link link, in_group, in_queue;
    char name[32];
    struct job_owner *owner;
    struct request request;
    struct job_policy policy;
    struct open_sandbox_job in_open_sandbox;

    enum job_state state; /* change it with job_set_state */
    enum job_progress progress;
    enum end_reason end_reason;
    struct timer *timer; /* the time limit of the present state */
    struct deferred_call step;

    enum approval_status approval;
    uint64_t expires_at;               /* of the wait for approval */
    char fingerprint[SHA256_HEX_SIZE]; /* of all that an approval covers */

    enum job_slot slot;
    size_t weight;                    /* bytes that it counts against the queue while it waits */
    void (*on_slot)(struct job *job); /* the queue has given it a slot */

    struct sandbox_use use;
    struct limit_plan limits;
    struct grants_waiter grants;
    struct secrets_waiter secrets;
    struct undo_waiter undo;
    struct audit_waiter audit;
    struct buf run_message;   /* built while the start is being logged */
    uint64_t pending_signals; /* a bit for each that came before the command was sent */

    int pipes[3];        /* our ends of stdout, stderr and a "pipe" stdin, until it has started */
    int terminal;        /* the master, or -1 */
    bool resize_pending; /* the run message names an older size */
    struct input input;
    struct output_stream outputs[2];
    struct offload encoding; /* of large captures; `run` is set once it has begun */
    bool encoded;            /* and it has ended */
    json_t *captures;        /* the result's members for the captures; NULL if memory ran out */

    uint64_t created_at, started_at, ended_at;
    struct control_exit exit;
    const struct error *error; /* why it has no result, or NULL */
    struct error *error_copy;  /* what `error` points to, unless memory ran out */
};

/* job.c */

/* Asserts that the drawing above has this step. */
void job_set_state(struct job *job, enum job_state state);

/* Whether it is RUNNING, TERMINATING or KILLING. */
bool job_is_running(const struct job *job);

/* Whether it is ENDING or ANSWERING. */
bool job_is_ending(const struct job *job);

static inline bool job_has_started(const struct job *job)
{
    return job->progress == COMMAND_STARTED || job->progress == COMMAND_EXITED;
}

/* finish.c */

/* Ends a job whose command is not running, with an error if `err` is not NULL. The owner gets the
 * result later, once the sandbox, the output and the audit log are done. May be repeated. */
void job_end(struct job *job, const struct error *err);

/* Lets an ending job go on without waiting any longer for a file system, and adds a warning. */
void job_stop_waiting(struct job *job);

/* The callback of `step`. */
void job_on_step(struct deferred_call *deferred);

/* run.c */

/* The callbacks of `on_slot` and `timer`. */
void job_start(struct job *job);
void job_on_timer(void *context);

/* SIGTERM, then SIGKILL after the grace period. One that is not running just ends. */
void job_cancel(struct job *job, enum end_reason end_reason);

/* Before the command has started, both take effect when it does. */
void job_signal(struct job *job, int signal);
void job_resize(struct job *job, struct terminal_size size);

/* admit.c */

/* Takes over the owner and the request. False, having taken neither, only when memory ran out: any
 * other failure goes to the owner, later. */
bool job_submit(struct job_owner *owner, struct request *request);

/* For a job that is AWAITING_APPROVAL. */
void job_approve(struct job *job, enum approval_answer answer);
