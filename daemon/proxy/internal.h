/* sbx-proxy as its own parts see it. It serves one sandbox, and can reach nothing but the sockets
 * that the daemon hands it. */
#pragma once

#include "daemon/loop/control-socket.h"
#include "proto/proxy.h"
#include "src/net/direct.h"
#include "src/net/network.h"
#include "src/net/upstream.h"

#include <jansson.h>

enum proxy_state {
    PROXY_SERVING,
    PROXY_DRAINING, /* its sandbox has gone; what that had sent is still being delivered */
    PROXY_STOPPED,
};

/* As in the daemon's struct proxy_system. */
struct proxy_times {
    uint64_t request_ms, opening_ms, idle_ms, half_closed_ms, linger_ms;
};

struct proxy {
    struct control_socket daemon;
    struct link clients;
    enum proxy_state state;
    struct direct_names names;

    /* A new grant replaces these. */
    struct proxy_times system;
    struct network network;
    char *credential;
    json_t *secrets, *tls; /* as in struct proxy_options */
};

/* Gives up all rights but those to use its descriptors. `filter` is the daemon's PROXY_CONFINE. */
bool proxy_confine(void *filter, size_t size);

/* settings.c */

/* False if they are not what this version expects. */
bool proxy_read_settings(struct proxy *proxy, const struct buf *text);
bool proxy_accepts_password(const struct proxy *proxy, struct span password);

/* main.c */

void proxy_send(struct proxy *proxy, enum proxy_message type, uint32_t client, const void *payload,
                size_t length);

/* `rule` must be one that daemon/network/process.c lists, and `grant` a pattern or NULL. */
void proxy_report_denial(struct proxy *proxy, const char *target, const char *rule,
                         const char *grant);

/* Call when a client has been freed. */
void proxy_forget_client(struct proxy *proxy, uint32_t client);
