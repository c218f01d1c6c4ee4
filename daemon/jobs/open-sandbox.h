/* The open sandboxes, by name, from sandbox.open until everything in them is dead.
 *
 *   OPENING -> OPEN -> CLOSING -> (freed)
 *      '-----------------^
 */
#pragma once

#include "daemon/jobs/secrets.h"
#include "daemon/rpc/call.h"
#include "daemon/sandbox/sandbox.h"

#define OPEN_SANDBOX_GENERATIONS_MAX 32

enum open_sandbox_state { OPEN_SANDBOX_OPENING, OPEN_SANDBOX_OPEN, OPEN_SANDBOX_CLOSING };

struct open_sandbox {
    char name[sizeof(((struct sandbox *)0)->name)];
    struct sandbox *sandbox; /* the generation that takes commands, unless it is CLOSING */
    struct request request;  /* of sandbox.open */
    struct rules rules;      /* of that generation */
    json_t *secrets;         /* read once, for all generations; see secrets.h */

    /* The rest is private. */
    struct link link;
    enum open_sandbox_state state;
    uint64_t generation;      /* of the last policy that gave the same rules */
    struct rules plain_rules; /* without the remembered grants */
    struct strv granted;      /* the remembered grants that its generations have */
    size_t sandbox_count;     /* that have not ended, those from before a revocation included */
    struct link jobs;         /* of open_sandbox_job */
    size_t job_count;
    struct connection *owner;    /* it closes with this; NULL when detached */
    struct call opening;         /* sandbox.open, while OPENING */
    struct sandbox_use use;      /* without a command, to build the sandbox */
    struct secrets_waiter fetch; /* before that */
    struct error failure;        /* for `opening` */
    struct timer *timer;         /* limits the opening, and then a detached one's idle time */
    struct link closers;         /* sandbox.close calls that wait for the end */
};

/* A job that names an open sandbox, as that sees it. */
struct open_sandbox_job {
    struct link link;
    void (*closing)(struct open_sandbox_job *job); /* the job must end */
    void (*gone)(struct open_sandbox_job *job); /* it was removed, as the sandbox is being freed */
};

/* sandbox.open. Takes over the call and the request if it succeeds. */
bool open_sandbox_create(struct call *call, struct request *request, struct error *err);

/* sandbox.close. Takes over the call if it succeeds, and answers once every process is dead. */
bool open_sandbox_close(struct call *call, const char *name, struct error *err);

/* One that can take a command under the present policy, or NULL with `err`. */
struct open_sandbox *open_sandbox_find(const char *name, struct error *err);

/* A detached sandbox is idle while it has no job. */
void open_sandbox_add_job(struct open_sandbox *open_sandbox, struct open_sandbox_job *job);
void open_sandbox_remove_job(struct open_sandbox *open_sandbox, struct open_sandbox_job *job);

/* Called after each change to the remembered grants. */
void open_sandbox_check_grants(void);

void open_sandbox_close_owned(const struct connection *owner);
void open_sandbox_close_all(void);
size_t open_sandbox_count(void);

/* In the form of `jobs`'s `sandboxes`. */
json_t *open_sandbox_list(void);
