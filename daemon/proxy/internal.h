/* The proxy as its own parts see it. */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/proxy/resolver.h"
#include "src/base/list.h"
#include "src/net/upstream.h"

enum proxy_state {
    PROXY_OPEN,
    PROXY_DRAINING, /* its owner has gone; what the sandbox had sent is still being delivered */
    PROXY_ENDED,
};

struct proxy {
    struct proxy_system system;
    struct network network;
    char *credential, *no_proxy;
    json_t *secrets, *tls; /* as in struct proxy_options */
    struct upstream plain, secure; /* for plain HTTP and port 80, and for the rest */
    void *context;
    void (*denied)(void *context, const char *target, const char *rule, const char *grant);
    void (*need_socket)(void *context, int family);

    struct resolver *resolver;
    struct link listeners, clients, socket_requests;
    size_t admitted, over_limit, socket_request_count;
    struct timer *accept_retry; /* runs while accept is out of descriptors */
    struct timer *drain_timeout;
    enum proxy_state state;
    size_t holds; /* its owner's, and one for each connection */
};

/* Drops one of its `holds`, and frees it with the last. */
void proxy_release(struct proxy *proxy);

/* A request for a socket inside the sandbox. */
struct socket_request {
    struct link link; /* linked until it is answered */
    struct waker waker;
    int fd;
};

/* NULL when the sandbox has left too many unanswered. */
struct socket_request *proxy_ask_socket(struct proxy *proxy, int family, struct waker waker);

/* Closes its socket unless that was taken. Accepts NULL. */
void proxy_drop_socket_request(struct socket_request *request);

bool proxy_accepts_password(const struct proxy *proxy, struct span password);
void proxy_report_denial(const struct proxy *proxy, const char *target, const char *rule,
                         const char *grant);

/* Counts a new client. Past a limit it is `over_limit`, and is accepted only to be told so. False
 * when there are too many of those as well. proxy_remove_client may free the proxy. */
bool proxy_add_client(struct proxy *proxy, bool *over_limit);
void proxy_remove_client(struct proxy *proxy, bool over_limit);
