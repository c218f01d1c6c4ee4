/* A sandbox as jobs see it. A job makes one *use* of a sandbox, which brings the mounts up to date
 * before its command starts, keeps them so while it runs, and afterwards learns what changed. An
 * ordinary sandbox has one use, and an open sandbox has many. For the loop only.
 *
 * A use:
 *
 *   SURVEYING <-> ENTERING -> INSIDE --(sandbox_leave)--> LEAVING -> CHECKING -> LEFT
 *       '------------'----------'--> FAILING -> FAILED -----^
 *
 * sandbox_leave may come in any state before LEAVING. CHECKING is only for a confined command.
 *
 * A sandbox:
 *
 *   BUILDING <-> UNUSED -> USED
 *
 * In any of these it ends once it has a `fault`, or as its lifetime says.
 *
 * A running sandbox cannot be given more rights, so a grant gives an open sandbox another
 * *generation*: a sandbox with the new rules and processes of its own, which shares the first
 * generation's network, proxy, /tmp and cgroup, and ends with it. */
#pragma once

#include "daemon/sandbox/mask-reads.h"
#include "daemon/sandbox/supervisor.h"
#include "daemon/sandbox/tasks.h"
#include "daemon/trust/bundles.h"

enum use_state {
    USE_SURVEYING, /* waits for a current plan */
    USE_ENTERING,  /* waits for a supervisor and mounts that match that plan */
    USE_INSIDE,    /* may run its command */
    USE_FAILING,   /* `failed` is about to be called */
    USE_FAILED,    /* waits for sandbox_leave */
    USE_LEAVING,   /* waits for the cleanup task */
    USE_CHECKING,  /* waits for the survey that shows what the command changed */
    USE_LEFT,      /* `left` is about to be called */
};

/* How far the task is that a use needs in its present state: the mount task while ENTERING, and the
 * cleanup task while LEAVING. */
enum use_task { USE_TASK_NOT_RUN, USE_TASK_AWAITED, USE_TASK_DONE };

struct sandbox_use;

/* Each is called from the top of the loop, and may act on its own use alone. */
struct use_events {
    /* The plan is in force, and the command may be sent. */
    void (*admitted)(struct sandbox_use *use);
    /* A message from sbx-init about this use's command. */
    void (*report)(struct sandbox_use *use, struct report *report);
    /* Its command cannot start, or has been killed. */
    void (*failed)(struct sandbox_use *use, const struct error *err);
    /* `findings` is complete, and the sandbox no longer refers to the use. */
    void (*left)(struct sandbox_use *use);
};

/* Set `events` and zero the rest. Free with use_free once it has left. */
struct sandbox_use {
    const struct use_events *events;
    struct sandbox *sandbox; /* NULL before it enters, and once it has left */
    struct plan *plan;       /* as of its entry */
    struct findings findings;
    bool only_searches; /* optional: its command is known to load no .env file, as with `grep -r` */
    struct strv ca_files; /* optional: those that its command's variables name */
    char *ca_bundle;      /* its directory, once admitted, if the proxy terminates TLS; or NULL */

    /* The rest is private to this folder. */
    struct link link;
    enum use_state state;
    enum use_task task;
    bool awaits_bundle; /* the sandbox's bundle task is for this use */
    bool admitted;      /* it has been INSIDE */
    uint32_t command;   /* its number in control messages */
    pid_t session;      /* of its command, inside the sandbox */
    uint64_t made_job;  /* from made_job_begin */
    struct overlap overlap;
    struct plan_waiter waiter;
    struct error *error; /* for `failed` */
    unsigned retries;    /* after a build that failed because the host changed */
    unsigned rechecks;   /* after a build that succeeded while the host changed */
};

enum sandbox_state {
    SANDBOX_BUILDING, /* its supervisor was not ready when the plan was last checked */
    SANDBOX_UNUSED,   /* no use has been admitted, so the supervisor can still be replaced */
    SANDBOX_USED,
};

enum sandbox_lifetime {
    SANDBOX_KEPT_OPEN,
    SANDBOX_ENDS_WITH_LAST_PROCESS,
    SANDBOX_ENDS_WITH_LAST_USE,
};

/* The task that a worker is running for it. The sandbox takes no other step meanwhile. */
enum sandbox_task {
    SANDBOX_TASK_NONE,
    SANDBOX_TASK_BUNDLE,
    SANDBOX_TASK_MOUNT,
    SANDBOX_TASK_CLEANUP
};

struct sandbox {
    struct plan_cache *cache;
    struct supervisor *supervisor; /* or NULL */
    char name[24];                 /* of an open sandbox; empty for an ordinary one */
    struct error fault;            /* once it has a code, the sandbox is ending */

    /* Optional. Called once everything in it is dead; it is freed afterwards. */
    void (*ended)(struct sandbox *sandbox);
    void *context;
    json_t *secrets; /* optional, as in src/net/secret.h; a reference, set before the first use */

    /* The rest is private to this folder. */
    struct link link, uses;
    struct sandbox *first;             /* its first generation, which may be itself */
    struct link generations, in_first; /* in the first: those after it */
    enum sandbox_state state;
    enum sandbox_lifetime lifetime;
    struct deferred_call step;
    struct proxy_monitor *proxy;   /* only a first generation has these two */
    struct strv listening;         /* the ports that the proxy has, as text */
    json_t *tls;                   /* for its proxy, once a bundle task has succeeded */
    struct findings idle_findings; /* denials while no job runs, to log each only once */
    uint32_t last_command;
    bool from_pool;      /* its supervisor was started ahead */
    bool has_background; /* processes may have outlived their command */
    bool has_network;    /* the proxy has its rules and ports */
    bool is_unchecked;   /* a command has ended in another generation since its last cleanup */

    struct plan *plan;      /* whose mounts were applied last */
    uint64_t applied_epoch; /* the cache's `mount_epoch` then */
    uint64_t applied_at;    /* and the time */
    bool no_scratch;        /* some scratch space could not be mounted */
    struct mount_listener listener;
    struct mask_reads mask_reads;

    enum sandbox_task task;
    struct work work;
    struct bundle_task bundle;
    struct bundle_holds bundles;
    struct mount_task mount;
    struct cleanup_task cleanup;
    struct placeholders placeholders;
    struct forbidden forbidden;
    struct git_session git;
};

/* `name` is NULL for an ordinary sandbox, which ends with its use. NULL without memory. */
struct sandbox *sandbox_new(const struct rules *rules, const char *name);

/* The next generation after `latest`, which then ends with its last process unless it is the first.
 * If nothing has run in the first, this starts afresh instead. NULL without memory. */
struct sandbox *sandbox_succeed(struct sandbox *latest, const struct rules *rules);
size_t sandbox_generations(const struct sandbox *sandbox);

/* Begins a use. `admitted` or `failed` follows, never from within this call. */
void sandbox_enter(struct sandbox *sandbox, struct sandbox_use *use);

/* Sends sbx-init a message about an admitted use's command. Takes over the descriptors. */
void sandbox_send(struct sandbox_use *use, enum control_type type, const void *payload,
                  size_t length, const int *fds, size_t fd_count);

/* Ends a use whose command is not running. `left` follows. */
void sandbox_leave(struct sandbox_use *use);

/* Detaches a use at once, without `left`. Does nothing to one that has left. */
void sandbox_abandon(struct sandbox_use *use);
void use_free(struct sandbox_use *use);

/* Ends it when the last use has left. This and the next act on every generation of a first. */
void sandbox_close(struct sandbox *sandbox);

/* Kills everything in it now. Its uses fail with `why`. */
void sandbox_kill(struct sandbox *sandbox, const struct error *why);

/* The same for all that an open sandbox has ever had. */
void sandbox_kill_named(const char *name, const struct error *why);

size_t sandbox_count(void);

/* Adds the resolved workspace of each sandbox in use. */
void sandbox_list_workspaces(struct strv *workspaces);
