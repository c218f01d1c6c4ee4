/* A web and git server on loopback. It serves ../outside, where `hello` holds "hello\n". */
#pragma once

#include "tests/integration/harness.h"

struct mock {
    struct process *process; /* prints each request */
    int port;
    const char *url;   /* with 127.0.0.1, and no trailing slash */
    const char *grant; /* exec params that allow it through the proxy */
};

struct mock mock_http(void);

/* Its certificate is `ca.pem`, in the workspace. */
struct mock mock_https(void);

/* exec params that allow one port of `host`. */
const char *allowing(const char *host, int port);
