/* One set of rules, with its latest survey and a watch that says whether that still holds. */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/loop/worker.h"
#include "daemon/sandbox/view.h"

#define SITES_WATCHED_MAX 32
#define SITES_UNUSED_MAX 16

/* Cancel with list_remove. `view` is borrowed, or NULL with `err`. */
struct site_waiter {
    struct link link;
    void (*done)(struct site_waiter *waiter, struct view *view, const struct error *err);
};

/* `touched` is scheduled whenever the site's count of that name rises. */
struct site_listener {
    struct link link;
    struct later *touched;
};

struct site {
    struct rules rules; /* never changes */
    struct view *view;  /* the latest, or NULL */
    uint64_t touched;   /* rises when a mount may have fallen off */

    struct link link;
    unsigned holds;
    struct buf key;
    uint64_t used_at, displaced;
    bool watched, blind, uncovered, changed, surveying, distrusted, retired;
    struct link waiting, served, listeners;
    struct poller *poller;
    struct alarm *tick;

    /* The worker's, while `surveying`. */
    struct work work;
    struct watch *watch;
    struct scan scan;
    struct view *made;
    struct error err;
};

bool site_start(void);

/* The site for these rules, held. NULL when memory ran out. */
struct site *site_get(const struct rules *rules);
struct site *site_hold(struct site *site);
void site_release(struct site *site);

/* Gives a view that reflects everything that happened before this call, perhaps at once. */
void site_refresh(struct site *site, struct site_waiter *waiter);

/* Whether something has changed since `view` was made. */
bool site_has_changed(struct site *site, const struct view *view);

/* Makes the next survey read everything again. */
void site_distrust(struct site *site);

void site_listen(struct site *site, struct site_listener *listener);
void site_unlisten(struct site *site, struct site_listener *listener);

/* Adds the resolved workspace of each site that was used in the last `ms`. */
void site_list_recent(uint64_t ms, struct strv *workspaces);

/* Stops sharing the present sites, after a change of policy. */
void site_retire_all(void);
