/* A job's owner is where its events, its output and its result go. The job knows nothing else of
 * who asked for it. call-owner.h makes an `exec` call the owner, and
 * detached-owner.h is for jobs that outlive it. */
#pragma once

#include "daemon/loop/event.h"
#include "proto/output.h"
#include "src/base/error.h"

#include <jansson.h>

/* The jobs of one client, which share its turn in the queue. Zeroed, it is empty. It must outlive
 * its jobs. */
struct job_group {
    struct link jobs;   /* all of them, by `in_group` */
    struct link queued; /* those that wait for a slot, by `in_queue` */
    struct link turn;   /* in the queue's list of groups, while any is queued */
    size_t running;     /* how many hold a slot */
    size_t building;    /* how many of those have no sandbox yet */
};

struct job_owner;
struct kept_job;

/* None of these may call back into the job. */
struct job_owner_ops {
    /* Whether output is wanted. If not, it is read and discarded. */
    bool (*is_listening)(const struct job_owner *owner);
    /* While this holds, the job does not start, and its output stays in its pipes. */
    bool (*is_congested)(const struct job_owner *owner);
    /* Schedules `resume` once it is no longer congested. Cancelled with list_remove. */
    void (*await_room)(struct job_owner *owner, struct deferred_call *resume);

    /* `event` is "approval", "started", "input" or, for a detached job, "queued". Takes over
     * `params`. */
    void (*notify)(struct job_owner *owner, const char *event, json_t *params);
    /* Only while it is listening. */
    void (*output)(struct job_owner *owner, enum stream stream, const char *data, size_t length);
    /* In place of `output`, just before "started": takes over our ends of the command's stdout,
     * stderr and perhaps stdin. Only while it is listening. */
    void (*take_pipes)(struct job_owner *owner, const int *fds, size_t count);

    /* Exactly one of these is the last call. `succeed` takes over `result`, which is NULL if memory
     * ran out. */
    void (*succeed)(struct job_owner *owner, json_t *result);
    void (*fail)(struct job_owner *owner, const struct error *err);
};

/* Embed it in the owner's own struct. */
struct job_owner {
    const struct job_owner_ops *ops;
    struct job_group *group;
    pid_t peer;            /* the process that asked, for the audit log */
    json_t *exec;          /* params to keep with the job, or NULL; valid during job_submit */
    struct kept_job *kept; /* set by the job, if its output and result also go to disk */
};
