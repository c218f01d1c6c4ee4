/* One accepted connection, from its first byte to its close. */
#pragma once

#include "daemon/proxy/route.h"

enum service { SERVICE_PROXY, SERVICE_FORWARD, SERVICE_PUBLISH };

struct guest;

/* Gets as far as it can. True asks for the current step to be run again at once. */
typedef bool guest_step(struct guest *guest);

/* One direction of a tunnel, or of an HTTP exchange. */
struct direction {
    struct body body;
    bool finished;
};

struct guest {
    struct link link;
    struct proxy *proxy;
    enum service service;
    bool surplus;
    struct channel *client;
    struct route route; /* holds the other end */
    struct direction up, down;

    guest_step *step; /* NULL once it is to close */
    bool stepping, woken;

    uv_timer_t timer;
    bool expired;        /* the step's time is up */
    uint64_t silence_ms; /* when not 0, each wake-up gives the step this long again */

    /* Tells the client how opening the route went, and enters the next step. */
    void (*opened)(struct guest *guest, bool success);

    struct {
        size_t head_length, scanned;
        bool is_head, upgrade, keep_alive, responding;
    } http;
};

/* Owns `fd`. `port` is where a relay leads. */
void guest_start(struct proxy *proxy, int fd, enum service service, uint16_t port);

/* Follows a change in its proxy's state, which ends it unless it has something to deliver. */
void guest_review(struct guest *guest);

/* The rest is for the protocols' steps. Those that return a value return true. */

/* Moves to `step`, which has `limit_ms` in all. */
bool guest_enter(struct guest *guest, guest_step *step, uint64_t limit_ms);

/* From now on the step expires only after `limit_ms` of silence; 0 is never. */
void guest_limit_silence(struct guest *guest, uint64_t limit_ms);

/* Opens a route and then calls `opened`. With a `problem`, refuses the host as it was written. */
bool guest_open(struct guest *guest, enum route_kind kind, const struct endpoint *target,
                struct span written, const char *problem);

bool guest_tunnel(struct guest *guest);

/* Closes once the client has had what is queued for it. */
bool guest_finish(struct guest *guest);

/* Closes now, with a reset. */
bool guest_fail(struct guest *guest);

/* The first step of each protocol. */
guest_step serve_http, serve_socks;
