/* One sandbox's way to the network: an HTTP and SOCKS5 proxy, and port relays both ways. The daemon
 * is its monitor: it accepts, judges and dials, and a confined sbx-proxy process reads and relays
 * the bytes. For the loop only. */
#pragma once

#include "src/net/network.h"

#include <jansson.h>

struct proxy_monitor;

/* Everything here is copied. */
struct proxy_options {
    const char *program; /* sbx-proxy */
    const struct network *network;
    const char *credential; /* the password that clients must give, or NULL */
    const char *upstream;   /* the policy's proxy URL, "" for none, NULL to ask the environment */
    const json_t *secrets;  /* as in src/net/secret.h, or NULL */
    /* With secrets or request rules: {"certificate":PEM, "key":PEM, "roots":PEM}, the authority
     * that signs for the hosts whose TLS is terminated, and those that servers are verified
     * against. */
    const json_t *tls;
    void *context;
    /* A denial. `grant` is the narrowest pattern that would allow it, or NULL. */
    void (*denied)(void *context, const char *target, const char *rule, const char *grant);
    /* sbx-proxy has ended or could not start, so a connection has failed, as all later ones will.
     */
    void (*lost)(void *context);
    /* Asks for a fresh TCP socket of this family in the sandbox's network namespace. Each call
     * is answered later, in order, by proxy_supply_socket. NULL where loopback is shared. */
    void (*need_socket)(void *context, int family);
};

struct proxy_monitor *proxy_new(const struct proxy_options *options, struct error *err);

/* Replaces `network`, `secrets` and `tls` by wider ones. Open connections go on. */
bool proxy_widen(struct proxy_monitor *proxy, const struct proxy_options *options,
                 struct error *err);

/* These two own `listener`, a listening TCP socket, even when they fail. The first speaks the
 * proxy protocols; the second relays each connection to the host's loopback `port`. */
bool proxy_serve(struct proxy_monitor *proxy, int listener, struct error *err);
bool proxy_forward(struct proxy_monitor *proxy, int listener, uint16_t port, struct error *err);

/* Listens on the host's loopback and relays into the sandbox. */
bool proxy_publish(struct proxy_monitor *proxy, struct publication ports, struct error *err);

/* Owns `fd`; -1 says that no socket could be made. */
void proxy_supply_socket(struct proxy_monitor *proxy, int fd);

/* Stops listening at once, and no callback follows. Relays and tunnels get a few seconds to deliver
 * what the sandbox had already sent; then the proxy frees itself. Accepts NULL. */
void proxy_close(struct proxy_monitor *proxy);

/* How many have not yet freed themselves. */
size_t proxy_count(void);
