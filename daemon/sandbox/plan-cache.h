/* The latest plan for one set of rules, with a watch that tells whether it still holds. All
 * sandboxes with the same rules share one plan cache, and all plan caches of a workspace its index.
 * For the loop only.
 *
 *   IDLE --(a plan is asked for, and the last is not known to hold)--> SURVEYING
 *     ^------------------------(the worker has finished)-------------------'
 *
 *   CURRENT --(the watch reports a change)--> CHANGED --(plan_cache_invalidate)--> INVALID
 *      ^-----------------------(a survey begins)-'------------------------------------'
 *
 * A CURRENT plan also needs the scan to be the same. If the index cannot prove that, the worker
 * scans again, and surveys only if the result differs.
 *
 * A survey for plan_cache_predict ends in PREDICTED in place of CURRENT.
 */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/loop/worker.h"
#include "daemon/sandbox/plan.h"

#define PLAN_CACHES_WATCHED_MAX 36
#define PLAN_CACHES_UNUSED_MAX 36

enum plan_cache_state { PLAN_CACHE_IDLE, PLAN_CACHE_SURVEYING };

enum plan_freshness {
    PLAN_CURRENT,   /* the watch has reported nothing since the last survey began */
    PLAN_PREDICTED, /* the same, but that survey was dry, so the next request gets another */
    PLAN_CHANGED,   /* the next request gets a survey */
    PLAN_INVALID,   /* which also compares the status of every directory */
};

/* Unless it is WATCHED, changes can go unseen, and every command gets a new survey. */
enum watch_coverage {
    COVERAGE_NONE, /* the daemon had no watch to spare */
    COVERAGE_WATCHED,
    COVERAGE_UNWATCHABLE, /* it has a watch, which cannot be relied on for these directories */
};

/* A request for a plan. Cancel it with list_remove. `plan` is borrowed, or NULL with `err`. */
struct plan_waiter {
    struct link link;
    void (*done)(struct plan_waiter *waiter, struct plan *plan, const struct error *err);
};

/* A sandbox with running commands. `notify` is scheduled whenever `mount_epoch` rises. */
struct mount_listener {
    struct link link;
    struct deferred_call *notify;
};

struct plan_cache {
    struct rules rules; /* never changes, so workers may read it */
    struct plan *plan;  /* the latest, or NULL */
    /* Rises when the host may have removed or replaced a path that has a mount on it, which takes
     * the mount away in every sandbox. Mounts made at an earlier epoch must be applied again. */
    uint64_t mount_epoch;
    uint64_t used_at;
    bool retired; /* made under an earlier policy, and no longer handed out */

    /* The rest is private. */
    struct link link;
    unsigned holds;
    struct buf key;
    uint64_t displaced; /* rises when a mount may have moved, which only a new sandbox corrects */
    enum plan_cache_state state;
    enum plan_freshness freshness;
    enum watch_coverage coverage;
    bool has_unwatched_directory; /* one appeared while commands ran, after the last survey */
    struct link waiting;          /* plan_waiters for the next survey */
    struct link served;           /* plan_waiters for the survey in progress */
    struct link listeners;
    struct poller *poller;
    struct timer *tick; /* raises `mount_epoch` at intervals while changes could go unseen */

    /* The worker's, while SURVEYING. */
    struct work work;
    enum plan_purpose purpose;
    struct watch *watch;
    struct scan scan;
    struct plan *made; /* starts as `plan` if only the scan is in doubt, and else as NULL */
    struct error err;
};

bool plan_caches_start(void);

/* Finds or makes the plan cache for these rules, and returns a reference. NULL without memory. */
struct plan_cache *plan_cache_get(const struct rules *rules);

/* The plan of the most recently used one that passes the test, or NULL. It is borrowed. No path
 * that it names has changed, though the workspace may have new repositories and .env files. */
struct plan *plan_caches_find(bool (*wanted)(const struct plan_cache *cache));

struct plan_cache *plan_cache_hold(struct plan_cache *cache);
void plan_cache_release(struct plan_cache *cache);

/* Gives `waiter` a plan that reflects everything that happened on the host before this call. If the
 * latest still holds, `done` is called before this returns. */
void plan_cache_refresh(struct plan_cache *cache, struct plan_waiter *waiter);

/* If the host has changed an idle workspace, starts a dry survey for `waiter` and returns true. The
 * plan that it gives is good for building a sandbox ahead, and never for running a command. */
bool plan_cache_predict(struct plan_cache *cache, struct plan_waiter *waiter);

/* Whether something is known to have changed since `plan` was made. */
bool plan_cache_has_changed(struct plan_cache *cache, const struct plan *plan);

/* The latest plan if the watch proves that it still holds, or else NULL. It is borrowed. */
const struct plan *plan_cache_current(struct plan_cache *cache);

/* Forces another survey, which believes no watch. */
void plan_cache_invalidate(struct plan_cache *cache);

/* Both may be repeated. */
void plan_cache_listen(struct plan_cache *cache, struct mount_listener *listener);
void plan_cache_unlisten(struct plan_cache *cache, struct mount_listener *listener);

/* Adds the resolved workspace of each plan cache that was used in the last `ms`. */
void plan_caches_list_recent(uint64_t ms, struct strv *workspaces);

/* After a change of policy: the present plan caches serve only the sandboxes that hold them. */
void plan_caches_retire(void);
