/* One command, as jobs.c and consent.c share it. */
#pragma once

#include "client/mcp/calls.h"
#include "proto/output.h"

#define STATE_BYTES 16

enum job_phase {
    JOB_RUNNING,
    JOB_BUSY,   /* it has ended, and `diagnose` or `allow` is under way */
    JOB_ASKING, /* the user */
    JOB_ENDED,
};

struct job {
    struct link link;
    struct server *server;
    json_int_t handle;
    enum job_phase phase;
    bool yielded;      /* a call has returned while it ran */
    struct call *call; /* that waits for it, or NULL */
    int64_t yield_ms;  /* when that call stops waiting, or NEVER */

    json_t *command; /* the params of `exec` that the model chose */
    json_t *sent;    /* all of them */
    int64_t exec;
    json_t *name;      /* the daemon's, once it has started; no later daemon reuses it */
    json_t *result;    /* NULL if it never ran to an end */
    json_t *diagnosed; /* the same, with the denials to show */

    size_t writes;      /* to its input, that have no answer yet */
    json_int_t untaken; /* of their bytes */

    struct buf notes;         /* what the next answer starts with */
    struct buf waiting;       /* the approval that it waits for */
    struct capture whole[2];  /* for the diagnosis */
    struct capture unseen[2]; /* what no answer has held yet */

    /* The question that is open, or was last. */
    char state[2 * STATE_BYTES + 1]; /* names it; random, and never in what a model sees */
    json_t *asker;                   /* the call's params, if it is to be repeated */
    json_t *denials;
    json_t *once; /* what the user has allowed for this command alone, or NULL */
    unsigned questions;
    bool settled; /* no more are to be asked */
};

/* In jobs.c. */
void job_run(struct job *job);
void job_attach(struct job *job, struct call *call);

/* Goes to JOB_ENDED, and asks the user or answers the waiting call. That may free the job. */
void job_end(struct job *job);

/* In consent.c. False if there is nothing to ask. */
bool consent_ask(struct job *job);

/* Withdraws the open question. */
void consent_withdraw(struct job *job);
