/* A job whose output and result are kept, from its start until all of that is on disk. The loop
 * collects output, and one worker at a time stores it. For the loop only. */
#pragma once

#include "daemon/kept/log.h"
#include "daemon/loop/event.h"
#include "daemon/loop/worker.h"
#include "src/base/error.h"

#define KEPT_PENDING_MAX (1 * MIB) /* unstored bytes at which the command waits */
#define KEPT_STALL_MS 5000         /* after this long, it goes on, and output is lost instead */

struct kept_job {
    char *name;
    json_t *record;               /* as in store.h */
    struct log_position received; /* all that the command has written */
    struct log_position stored;   /* all before this is on disk, or lost */
    bool ended;                   /* `record` says how */
    bool settled;                 /* and nothing is left to write */
    bool stalled;                 /* the disk has not answered for KEPT_STALL_MS */

    /* The rest is private. */
    struct link link;
    struct link watchers; /* deferred calls */
    struct timer *stall;
    struct buf pending;
    struct log_position pending_start;
    bool record_changed, writing;

    /* While `writing`, these are the worker's. */
    struct work work;
    char *directory;
    int lock;
    struct log_writer writer;
    struct buf batch;
    struct log_position batch_start, batch_end;
    char *record_text;
    bool record_saved;
};

/* Starts the timer that expires kept jobs. */
bool kept_start(void);

/* Takes over `listing` and `exec`, which may be NULL. NULL if memory ran out. */
struct kept_job *kept_new(const char *name, json_t *listing, json_t *exec);

void kept_add(struct kept_job *kept, enum stream stream, const char *data, size_t length);

/* Whether the command's output should wait for the disk. */
bool kept_is_congested(const struct kept_job *kept);

/* Schedules `deferred` after the next write, or stall. By then `kept` may have been freed. */
void kept_watch(struct kept_job *kept, struct deferred_call *deferred);

/* The job's last call. Takes over `listing` and `result`; without a result, `err` says why. */
void kept_end(struct kept_job *kept, json_t *listing, json_t *result, const struct error *err);

/* NULL once it is wholly on disk. */
struct kept_job *kept_find(const char *name);
