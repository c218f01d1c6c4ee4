/* One accepted connection, from its first byte to its close. */
#pragma once

#include "daemon/proxy/route.h"

enum listener_kind { LISTEN_PROXY, LISTEN_FORWARD, LISTEN_PUBLISH };

struct proxy_client;

/* Gets as far as it can. True asks for the current step to be run again at once. */
typedef bool client_step(struct proxy_client *client);

/* One direction of a tunnel, or of an HTTP exchange. */
struct direction {
    struct body body;
    bool finished;
};

struct proxy_client {
    struct link link;
    struct proxy *proxy;
    enum listener_kind listener_kind;
    bool over_limit;
    struct channel *channel;
    struct route route; /* holds the other end */
    struct direction up, down;

    client_step *step; /* NULL once it is to close */
    bool stepping, woken;

    uv_timer_t timer;
    bool expired;        /* the step's time is up */
    uint64_t silence_ms; /* when not 0, each wake-up gives the step this long again */

    /* Tells the client how opening the route went, and enters the next step. */
    void (*opened)(struct proxy_client *client, bool success);

    struct {
        size_t head_length, scanned;
        bool is_head, upgrade, keep_alive, responding;
    } http;
};

/* Owns `fd`. `port` is where a relay leads. */
void client_start(struct proxy *proxy, int fd, enum listener_kind listener_kind, uint16_t port);

/* Follows a change in its proxy's state, which ends it unless it has something to deliver. */
void client_review(struct proxy_client *client);

/* The rest is for the protocols' steps. Those that return a value return true. */

/* Moves to `step`, which has `limit_ms` in all. */
bool client_enter(struct proxy_client *client, client_step *step, uint64_t limit_ms);

/* From now on the step expires only after `limit_ms` of silence; 0 is never. */
void client_limit_silence(struct proxy_client *client, uint64_t limit_ms);

/* Opens a route and then calls `opened`. With a `problem`, refuses the host as it was written. */
bool client_open(struct proxy_client *client, enum route_kind kind, const struct endpoint *target,
                 struct span written, const char *problem);

bool client_tunnel(struct proxy_client *client);

/* Closes once the client has had what is queued for it. */
bool client_finish(struct proxy_client *client);

/* Closes now, with a reset. */
bool client_fail(struct proxy_client *client);

/* The first step of each protocol. */
client_step serve_http, serve_socks;
