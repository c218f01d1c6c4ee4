/* From a wanted host to a connected socket: the rules, one look-up, the rules again, and the dial.
 * Nothing else opens a connection for a sandbox. */
#pragma once

#include "daemon/network/dial.h"

struct opening {
    /* Set by the owner, with the rest zeroed. */
    struct proxy_monitor *proxy;
    struct waker waker;
    enum listener_kind listener_kind;
    struct endpoint target;
    bool plain;      /* as in struct proxy_wish */
    bool over_limit; /* over a connection cap: only to be refused */

    enum progress (*stage)(struct opening *opening);
    const struct upstream *via; /* or NULL */
    struct query *query;
    struct dial *dial;
    int fd; /* once it is done; the owner's from then on */
    struct proxy_failure failure;
};

/* Call it until it is no longer waiting. */
enum progress opening_step(struct opening *opening);

/* Makes it fail for lack of time. */
void opening_expire(struct opening *opening);

/* Releases what it holds. */
void opening_end(struct opening *opening);
