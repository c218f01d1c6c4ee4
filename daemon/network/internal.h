/* The daemon's side of a proxy, as its own parts see it. */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/network/process.h"
#include "daemon/network/resolver.h"
#include "src/base/list.h"
#include "src/net/upstream.h"

#define OVER_LIMIT_MAX 16

struct proxy_monitor {
    struct proxy_system system;
    struct network network;
    char *program, *no_proxy;
    char *settings;                /* for sbx-proxy, as JSON */
    struct upstream plain, secure; /* for plain HTTP and port 80, and for the rest */
    void *context;
    void (*denied)(void *context, const char *target, const char *rule, const char *grant);
    void (*lost)(void *context);
    void (*need_socket)(void *context, int family);

    struct resolver *resolver;
    struct proxy_process process;
    struct link listeners, socket_requests;
    size_t admitted, over_limit, socket_request_count;
    struct timer *accept_retry; /* runs while accept is out of descriptors */
    bool closed;                /* its owner has gone, and hears no more */
    size_t holds;               /* its owner's, its process's, and one for each connection */
};

struct proxy_monitor *monitor_new(void);

/* Drops one of its `holds`, and frees it with the last. */
void monitor_release(struct proxy_monitor *proxy);

/* A request for a socket inside the sandbox. */
struct socket_request {
    struct link link; /* linked until it is answered */
    struct waker waker;
    int fd;
};

/* NULL when the sandbox has left too many unanswered. */
struct socket_request *monitor_ask_socket(struct proxy_monitor *proxy, int family,
                                          struct waker waker);

/* Closes its socket unless that was taken. Accepts NULL. */
void monitor_drop_socket_request(struct socket_request *request);

void monitor_report_loss(const struct proxy_monitor *proxy);
void monitor_report_denial(const struct proxy_monitor *proxy, const char *target, const char *rule,
                           const char *grant);

/* Counts a new client. Past a limit it is `over_limit`, and is accepted only to be told so. False
 * when there are too many of those as well. monitor_remove_client may free the proxy. */
bool monitor_add_client(struct proxy_monitor *proxy, bool *over_limit);
void monitor_remove_client(struct proxy_monitor *proxy, bool over_limit);
