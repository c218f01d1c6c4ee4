/* The proxy in the test's own process, on a stub resolver and a stub dialler. Whatever address it
 * asks for is only written down: the socket that it gets leads to the testbed's own listener. The
 * test plays both ends, and the loop runs while it waits. */
#pragma once

#include "daemon/network/system.h"
#include "tests/integration/harness.h"
#include "tests/unit/net/spans.h"

#include <stdatomic.h>

#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n\r\n"
#define SOCKS_REPLY(code) SPAN("\5" code "\0\1\0\0\0\0\0\0")

struct testbed {
    struct proxy_system system; /* may be changed before testbed_start */
    struct proxy_monitor *proxy;
    int port, origin; /* where it serves, and the listener that every dial reaches */

    /* Every name's addresses, between spaces; "!" before one makes it this machine's own. A name
     * that begins with "slow" is not answered until testbed_release_lookup. */
    _Atomic(const char *) answer;
    atomic_int lookups;
    const char *refusing, *silent; /* an ADDRESS:PORT that does so when dialled */

    struct buf dialled; /* "ADDRESS:PORT;" for each dial */
    struct buf denials; /* "TARGET RULE GRANT;" for each */
    int sockets_asked;
};

extern struct testbed testbed;

struct testbed_options {
    const char *allow, *deny; /* patterns between spaces */
    const char *credential, *upstream;
    const char *rule, *second_rule; /* request rules */
    const json_t *secrets, *tls;
    bool separate_loopback;
};

#define testbed_start(...) testbed_start_with((struct testbed_options){__VA_ARGS__})
void testbed_start_with(struct testbed_options options);

/* The same, for a proxy that may be refused. */
bool testbed_try_start(struct testbed_options options, struct error *err);

/* Closes the proxy, unless that is done, and waits until it has let go of everything. */
void testbed_stop(void);
void testbed_close_proxy(void);

void testbed_release_lookup(void);

/* One turn of the loop. Always true, so that it can be part of a condition. */
bool testbed_turn(void);
#define TESTBED_UNTIL(condition) WAIT_FOR(testbed_turn() && (condition))

int testbed_connect(int port);
int testbed_accept(int listener);

/* A new client that has sent `text`, or a CONNECT for `target`. */
int testbed_ask(const char *text);
int testbed_ask_tunnel(const char *target);

/* Both ends of an open tunnel. */
struct ends {
    int client, server;
};
struct ends testbed_tunnel(const char *target);

void say(int fd, const char *text);
void say_bytes(int fd, struct span bytes);

/* Exactly these come next. */
void hear(int fd, const char *text);
void hear_bytes(int fd, struct span bytes);

/* Everything up to an orderly end, and up to a reset. */
const char *hear_all(int fd);
void hear_reset(int fd);

/* A response with this status and `part` in it, and then the end. */
void hear_refusal(int fd, int status, const char *part);

/* Bytes pass in both directions. */
void assert_joined(struct ends ends);
