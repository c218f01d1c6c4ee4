/* From a requested host to a connected socket: the rules, one look-up, the rules again, the dial,
 * and the upstream proxy's handshake. Nothing else in the proxy opens a connection. */
#pragma once

#include "daemon/proxy/dial.h"

enum route_kind {
    ROUTE_TUNNEL,
    ROUTE_HTTP,   /* for one plain request, which an upstream HTTP proxy takes as it is */
    ROUTE_RELAY,  /* to a loopback port that was settled when the sandbox was made */
    ROUTE_INWARD, /* the same, on the sandbox's own loopback */
};

enum route_failure {
    ROUTE_FORBIDDEN,
    ROUTE_UNREACHABLE,
    ROUTE_REFUSED,
    ROUTE_TIMED_OUT,
    ROUTE_BUSY
};

struct route {
    /* Set by the owner, with the rest zeroed. */
    struct proxy *proxy;
    struct waker waker;
    enum route_kind kind;
    struct endpoint target;
    bool over_limit; /* over a connection cap: only to be refused */

    enum progress (*stage)(struct route *route);
    const struct upstream *via; /* or NULL */
    struct query *query;
    struct dial *dial;
    struct channel *channel; /* the result */
    size_t scanned;

    enum route_failure failure;
    char message[1024]; /* one line of printable ASCII */
};

enum progress route_step(struct route *route);

/* These make the route fail: for a host that could not be parsed, and for lack of time. */
void route_reject(struct route *route, struct span host, const char *problem);
void route_expire(struct route *route);

/* Releases what it holds. Accepts a zeroed route. */
void route_end(struct route *route);
