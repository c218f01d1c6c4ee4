/* What the proxy takes from the machine. Tests put their own in its place. */
#pragma once

#include "daemon/network/proxy.h"
#include "src/net/address.h"

#define ANSWER_ADDRESSES_MAX 32

struct answer {
    const char *problem; /* a static phrase, or NULL */
    size_t count;
    struct address addresses[ANSWER_ADDRESSES_MAX];
    bool own[ANSWER_ADDRESSES_MAX]; /* an interface of this machine has the address */
};

struct proxy_system {
    /* Fills a zeroed answer. May block: it runs on another thread, and can outlast the proxy. */
    void (*resolve)(const char *name, struct answer *answer);
    /* A non-blocking socket that has begun to connect, or -1 with errno. */
    int (*dial)(const struct address *address, uint16_t port);

    size_t connections_each, connections_overall;
    uint64_t request_ms;     /* for a client to say what it wants */
    uint64_t opening_ms;     /* to look up, connect and get through the upstream proxy */
    uint64_t stagger_ms;     /* before the next address is tried beside a silent one */
    uint64_t idle_ms;        /* of silence; relays have no such limit */
    uint64_t half_closed_ms; /* of silence once one direction has ended */
    uint64_t linger_ms;      /* for a peer to take the last answer, or a closed proxy's data */
};

struct proxy_system system_real(void);

/* Sets `own` for each address, or `problem` if the interfaces cannot be listed. */
void system_mark_own(struct answer *answer);

/* As `dial`, on the caller's socket, which it owns. */
int system_connect(int fd, const struct address *address, uint16_t port);

/* A socket listening there, or -1 with errno. */
int system_listen(const struct address *address, uint16_t port);

/* As proxy_new, which passes system_real(). */
struct proxy_monitor *proxy_new_on(const struct proxy_system *system,
                                   const struct proxy_options *options, struct error *err);
