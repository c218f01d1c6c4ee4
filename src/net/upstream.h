/* The upstream proxy that sbxd's own connections go through, and the hosts that bypass it. */
#pragma once

#include "src/base/error.h"
#include "src/net/endpoint.h"

#define UPSTREAM_SECRET_MAX 2047

enum upstream_kind { UPSTREAM_NONE, UPSTREAM_HTTP, UPSTREAM_SOCKS };

/* Zeroed, it is none. */
struct upstream {
    enum upstream_kind kind;
    struct endpoint endpoint;
    bool authenticates;
    char user[256], password[UPSTREAM_SECRET_MAX + 1];
};

/* [http://|socks5://|socks5h://][USER[:PASSWORD]@]HOST[:PORT][/], or "" for none. An error is
 * ERROR_INVALID_PARAMS and never repeats the URL, which may hold a password. */
bool upstream_parse(const char *url, struct upstream *upstream, struct error *err);

/* Whether `target` is dialled directly: it is this host's loopback, or `no_proxy` lists it. */
bool upstream_bypassed(const char *no_proxy, const struct endpoint *target);
