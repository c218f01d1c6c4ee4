/* A sandbox as jobs see it. A job's visit finds it up to date on entry, keeps it so while inside,
 * and on leaving learns what changed. An ordinary sandbox has one visit; an open one, many. */
#pragma once

#include "daemon/sandbox/box.h"
#include "daemon/sandbox/upkeep.h"

enum visit_phase {
    VISIT_SURVEYING,
    VISIT_ENTERING,
    VISIT_INSIDE,
    VISIT_REFUSED, /* `failed` is due */
    VISIT_FAILED,
    VISIT_LEAVING,
    VISIT_REVIEWING,
    VISIT_LEFT, /* `left` is due */
};

struct visit;

/* Each is called from the top of the loop, and may act on its own visit alone. */
struct visit_events {
    void (*admitted)(struct visit *visit);
    void (*report)(struct visit *visit, struct report *report);   /* about its command */
    void (*failed)(struct visit *visit, const struct error *err); /* nothing of it runs any more */
    void (*left)(struct visit *visit);
};

/* Set `events` and zero the rest. Free with visit_free once it has left. */
struct visit {
    const struct visit_events *events;
    struct sandbox *sandbox; /* NULL once it has left */
    struct view *view;       /* as of its entry */
    struct findings findings;
    uint32_t command;
    pid_t session;

    struct link link;
    enum visit_phase phase;
    struct site_waiter waiter;
    struct error *refusal;
    bool admitted, served, prepared;
    unsigned retries, rechecks;
};

struct sandbox {
    struct link link;
    struct site *site;
    struct box *box;
    struct view *view; /* the last that was fitted */
    struct link visits;
    struct proxy *proxy;
    char name[24]; /* of an open sandbox; empty for an ordinary one */

    /* Called once everything in it is dead; it is freed afterwards. */
    void (*ended)(void *context);
    void *context;

    struct later step;
    struct site_listener listener;
    struct work work;
    struct upkeep upkeep;
    struct holdings holdings;
    struct findings idle_findings;
    struct error fault; /* once set, it is ending */
    uint64_t fitted_at, fit_time;
    uint32_t last_command;
    bool working, pooled, waited, used, closing, no_scratch;
    bool remains; /* background processes may be running */
};

/* `name` is NULL for an ordinary sandbox, which ends with its visit. NULL without memory. */
struct sandbox *sandbox_new(const struct rules *rules, const char *name);

void sandbox_enter(struct sandbox *sandbox, struct visit *visit);

/* For an admitted visit: a message about its command. Takes over the descriptors. */
void sandbox_send(struct visit *visit, enum control_type type, const void *payload, size_t length,
                  const int *fds, size_t fd_count);

/* At any point after entering, once its command is not running. `left` follows. */
void sandbox_leave(struct visit *visit);

/* Stops waiting for `left`. */
void sandbox_abandon(struct visit *visit);
void visit_free(struct visit *visit);

/* Ends it when the last visit has left. */
void sandbox_close(struct sandbox *sandbox);

/* Ends it now, failing its visits. */
void sandbox_kill(struct sandbox *sandbox, const struct error *why);

size_t sandbox_count(void);

/* Adds the resolved workspace of each sandbox in use. */
void sandbox_list_workspaces(struct strv *workspaces);
