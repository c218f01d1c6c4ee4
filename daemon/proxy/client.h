/* One connection that the proxy has accepted, from its first byte to its close. */
#pragma once

#include "daemon/proxy/route.h"
#include "src/net/socks.h"

struct proxy_client;

/* Gets as far as it can. True asks for the current step to be run again at once. */
typedef bool proxy_client_step(struct proxy_client *client);

/* One direction of a tunnel, or of an HTTP exchange. */
struct direction {
    struct body body;
    struct echo *echo; /* or NULL */
    bool finished;
};

struct proxy_client {
    struct link link;
    struct proxy *proxy;
    enum listener_kind listener_kind;
    uint32_t number; /* in messages to the daemon */
    struct channel *channel;
    struct route route; /* holds the other end */
    struct direction up, down;

    proxy_client_step *step; /* NULL once it is to close */
    bool stepping, woken;

    struct timer *timer;
    bool expired;        /* the step's time is up */
    uint64_t silence_ms; /* when not 0, each wake-up gives the step this long again */

    /* Tells the client how opening the route went, and enters the next step. */
    void (*opened)(struct proxy_client *client, bool success);

    struct {
        size_t head_length, scanned;
        bool is_head, upgrade, keep_alive, responding;
        bool tunnelled;      /* its requests come through a tunnel, and share that route */
        bool reused;         /* the route has carried a whole exchange */
        bool carries_secret; /* the request does */
        bool cut;            /* the response lasted until a close that TLS did not vouch for */
        struct echo echo;
    } http;
};

/* Takes over `fd`. A relay leads to `port`. */
void proxy_client_start(struct proxy *proxy, uint32_t number, int fd,
                        enum listener_kind listener_kind, uint16_t port);

/* Call when its proxy's state has changed. That ends it, unless it still has data to deliver. */
void proxy_client_review(struct proxy_client *client);

/* The rest is for the protocols' steps. Those that return a bool always return true, so that a step
 * can return their result. */

/* Moves to `step`, which has `limit_ms` in all. */
bool proxy_client_enter(struct proxy_client *client, proxy_client_step *step, uint64_t limit_ms);

/* From now on the step expires only after `limit_ms` of silence; 0 is never. */
void proxy_client_limit_silence(struct proxy_client *client, uint64_t limit_ms);

/* Opens a route and then calls `opened`. With a `problem`, refuses the host as it was written. */
bool proxy_client_open(struct proxy_client *client, enum route_kind kind,
                       const struct endpoint *target, struct span written, const char *problem);

/* Serves an open route: inspects what it carries if its host calls for that, or else joins it. */
bool proxy_client_tunnel(struct proxy_client *client);

/* Passes bytes both ways until both have ended. */
bool proxy_client_join(struct proxy_client *client);

/* Closes once the client has had what is queued for it. */
bool proxy_client_finish(struct proxy_client *client);

/* Closes now, with a reset. */
bool proxy_client_fail(struct proxy_client *client);

/* Whether the route's host has a secret or request rules, and the first step if so. */
bool inspect_wanted(const struct proxy_client *client);
proxy_client_step inspect_tunnel;

/* Reports a denial of the route's host. */
void inspect_report(const struct proxy_client *client, const char *rule, const char *grant);

/* Serves the requests that come through a tunnel. */
bool serve_tunnelled_http(struct proxy_client *client);

/* The first step of each protocol. */
proxy_client_step serve_direct, serve_http, serve_socks;

/* What serve-direct.c shares with SOCKS: a step's wait for the rest of a message, and the reply to
 * a route that has opened or failed. */
proxy_client_step serve_socks_read_more;
enum socks_reply serve_socks_reply(const struct proxy_client *client, bool success);
