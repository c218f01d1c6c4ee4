/* What the tests of Unix sockets share. Every "host" socket is the test's own. */
#pragma once

#include "tests/integration/boundary/checks.h"

#include <sys/socket.h>

#define SANDBOX_KINDS 3

extern const struct sandbox_kind {
    const char *mode, *extra;
} sandboxes[SANDBOX_KINDS];

/* The command that runs a scenario of sockets.py. */
const char *sockets(const char *arguments);

/* An abstract name, which starts with @, is made unique to the test. */
const char *unique(const char *name);

int host_socket(const char *name, int type);

/* Ends with the control, which must reach the socket. */
void expect_unreached(struct run confined, int listener, const char *command);

/* Whether commands can make datagram sockets on this kernel. */
bool has_datagrams(void);
#define NO_DATAGRAMS "needs Landlock ABI 9, below which a sandbox has no datagram sockets"
