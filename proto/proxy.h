/* The messages between sbxd and one sandbox's sbx-proxy, framed as in control.h, with a client's
 * number as `command`. sbx-proxy reads what commands and servers send, so the daemon trusts nothing
 * that it says: the daemon accepts each client, judges each host, and makes each connection. */
#pragma once

#include "proto/control.h"
#include "src/net/endpoint.h"

/* Raise it with any change here. */
#define PROXY_VERSION 1

enum proxy_message {
    /* From the daemon. */
    PROXY_CONFINE,       /* the first, with the version as `command`: a seccomp program, on Linux */
    PROXY_SETTINGS_PART, /* of a JSON object; see daemon/proxy/settings.c */
    PROXY_SETTINGS_END,
    PROXY_CLIENT, /* proxy_accepted, and its socket */
    PROXY_OPENED, /* the connected socket; a struct upstream if it leads to that */
    PROXY_FAILED, /* proxy_failure */
    PROXY_DRAIN,  /* the sandbox has ended: deliver what it had sent, and exit */
    /* From sbx-proxy. */
    PROXY_OPEN,   /* proxy_wish; answered by PROXY_OPENED or PROXY_FAILED */
    PROXY_EXPIRE, /* the time for that is up */
    PROXY_DENIED, /* a target, a rule and a grant or "", each ending in NUL */
    PROXY_ENDED,  /* the client has gone */
};

enum listener_kind {
    LISTEN_PROXY,   /* speaks HTTP and SOCKS5 */
    LISTEN_FORWARD, /* relays from the sandbox to a port on the host's loopback */
    LISTEN_PUBLISH, /* relays from the host into the sandbox */
};

struct proxy_accepted {
    uint32_t listener_kind;
    uint32_t port; /* that a relay leads to */
};

/* A relay's is ignored: where that leads was settled when the sandbox was made. */
struct proxy_wish {
    uint32_t plain; /* for one plain HTTP request, which has an upstream proxy of its own */
    char target[ENDPOINT_TEXT_SIZE];
};

enum route_failure {
    ROUTE_FORBIDDEN,
    ROUTE_UNREACHABLE,
    ROUTE_REFUSED,
    ROUTE_TIMED_OUT,
    ROUTE_BUSY
};

struct proxy_failure {
    uint32_t failure;
    char message[1024]; /* one line of printable ASCII */
};
