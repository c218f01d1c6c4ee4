/* One sbx-init process in its sandbox, from the spawn until its last process is gone.
 *
 *   SPAWNING -> BOOTING -> MOUNTING -> READY -> EXITING -> KILLED -> CLEANING -> (freed)
 *
 * Only bubblewrap has MOUNTING. A failure or a close leads from any of the first four to EXITING,
 * though not before a worker has finished. KILLED is skipped if the process exits in time. */
#pragma once

#include "daemon/loop/control-socket.h"
#include "daemon/loop/reaper.h"
#include "daemon/sandbox/launch.h"
#include "daemon/sandbox/plan-cache.h"
#include "src/enforce/apply.h"

enum supervisor_state {
    SUPERVISOR_SPAWNING, /* a worker starts the process */
    SUPERVISOR_BOOTING,  /* waits for CONTROL_READY */
    SUPERVISOR_MOUNTING, /* a worker applies the plan's mounts */
    SUPERVISOR_READY,    /* takes commands */
    SUPERVISOR_EXITING,  /* its control socket is closed, which tells it to kill all and exit */
    SUPERVISOR_KILLED,   /* it was sent SIGKILL */
    SUPERVISOR_CLEANING, /* a worker releases its namespace, cgroup and temporary directory */
};

struct supervisor;

struct supervisor_owner {
    void (*ready)(struct supervisor *supervisor);
    /* A message from sbx-init, which a command may have forged. */
    void (*report)(struct supervisor *supervisor, struct report *report);
    /* It is freed when this returns. Its `fault` has a code unless it was asked to close. */
    void (*gone)(struct supervisor *supervisor);
};

struct supervisor {
    const struct supervisor_owner *owner; /* may change at any time; NULL only once it is closed */
    void *context;

    enum supervisor_state state;
    struct plan_cache *cache;
    struct plan *plan;      /* the one that it was built for */
    uint64_t applied_epoch; /* the cache's `mount_epoch` when its mounts were made */
    struct apply_report mount_report;
    struct launch launch;
    struct control_socket control;
    int namespace, network;               /* its mount and network namespaces, or -1 */
    int listeners[2 * CONTROL_PORTS_MAX]; /* sockets in its network namespace, for the proxy */
    size_t listener_count;
    struct error fault;
    bool timed_out; /* it was not ready within the setup timeout */

    /* The rest is private. */
    struct work work;
    bool step_succeeded; /* the worker's result, for SPAWNING and MOUNTING */
    bool closing;        /* its owner asked, so its exit is no fault */
    bool was_ready;
    struct plan *first_plan; /* keeps `launch.first.plan` */
    const char *symptom;     /* what went wrong before it became ready, if that is known */
    struct timer *timer;
    struct child child;
};

/* Starts one for `plan`. `shared` is for an open sandbox, and `first` is NULL or the READY
 * supervisor of its first generation. NULL when memory ran out. */
struct supervisor *supervisor_new(struct plan_cache *cache, struct plan *plan, bool shared,
                                  const struct supervisor *first,
                                  const struct supervisor_owner *owner, void *context);

/* Whether it is past READY, or will never get there. */
bool supervisor_is_ending(const struct supervisor *supervisor);

/* Has it kill everything in the sandbox and exit. The owner hears only `gone` from then on. */
void supervisor_close(struct supervisor *supervisor);

/* Gives up one that runs nothing. The owner hears no more. It closes a moment later, so that its
 * teardown does not delay the answer to the client. */
void supervisor_retire(struct supervisor *supervisor);

/* As supervisor_close, but with SIGKILL at once, for one that no longer answers. */
void supervisor_kill(struct supervisor *supervisor);

size_t supervisor_count(void);

/* Why the last attempt to build a sandbox failed, or NULL if it succeeded. */
const char *supervisor_last_failure(void);
