/* From a requested host to a channel: asks the daemon for a connection, and makes the upstream
 * proxy's handshake. */
#pragma once

#include "daemon/proxy/channel.h"
#include "daemon/proxy/internal.h"

enum route_kind {
    ROUTE_TUNNEL,
    ROUTE_HTTP,  /* for one plain request, which an upstream HTTP proxy takes as it is */
    ROUTE_RELAY, /* to a loopback port that was settled when the sandbox was made */
};

struct route {
    /* Set by the owner, with the rest zeroed. */
    struct proxy *proxy;
    struct waker waker;
    enum route_kind kind;
    struct endpoint target;
    uint32_t client; /* its number */

    enum progress (*stage)(struct route *route);
    struct upstream *via;    /* or NULL */
    bool expiring;           /* the daemon has been told that its time is up */
    struct channel *channel; /* the result */
    size_t scanned;

    enum route_failure failure;
    char message[1024]; /* one line of printable ASCII */
};

enum progress route_step(struct route *route);

/* Takes the daemon's PROXY_OPENED or PROXY_FAILED, and wakes the owner. */
void route_answer(struct route *route, struct report *report);

/* These make the route fail: for a host that could not be parsed, and for lack of time. */
void route_reject(struct route *route, struct span host, const char *problem);
void route_expire(struct route *route);

/* Releases what it holds. Accepts a zeroed route. */
void route_end(struct route *route);
