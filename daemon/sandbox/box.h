/* One supervisor in its sandbox, from the spawn until its last process is gone. */
#pragma once

#include "daemon/sandbox/launch.h"
#include "daemon/sandbox/reaper.h"
#include "daemon/sandbox/site.h"
#include "daemon/sandbox/tether.h"
#include "src/enforce/apply.h"

enum box_state { BOX_SPAWNING, BOX_BOOTING, BOX_FITTING, BOX_READY, BOX_DYING, BOX_CLEARING };

struct box;

struct box_owner {
    void (*ready)(struct box *box);
    void (*report)(struct box *box, struct report *report);
    /* The box is freed when this returns. Its `fault` has a code unless it was closed. */
    void (*gone)(struct box *box);
};

struct box {
    const struct box_owner *owner; /* may be changed at any time; NULL once nobody cares */
    void *context;

    enum box_state state;
    struct site *site;
    struct view *view;
    uint64_t fitted_at; /* the site's `touched` when its mounts were made */
    struct apply_report fitting;
    struct launch launch;
    struct tether tether;
    int namespace;
    int listeners[2 * CONTROL_PORTS_MAX];
    size_t listener_count;
    struct error fault;
    bool timed_out;

    struct work work;
    bool worked, closing, was_ready, killed;
    const char *symptom; /* of a supervisor that never became ready */
    struct alarm *alarm;
    struct child child;
};

/* NULL when memory ran out. */
struct box *box_new(struct site *site, struct view *view, bool shared,
                    const struct box_owner *owner, void *context);

/* Kills everything in it. The owner hears only `gone` from then on. */
void box_close(struct box *box);

/* Gives up an empty box. It closes a moment later, so that its teardown does not compete with
 * the answer to its client. */
void box_retire(struct box *box);

/* As box_close, for a supervisor that has stopped obeying. */
void box_kill(struct box *box);

size_t box_count(void);

/* Why the last attempt at a sandbox failed, or NULL if it did not. */
const char *box_last_failure(void);
