/* What sbx-init asks of the proxy for a client that knows nothing of proxies, and the addresses
 * that the proxy invents for names. A request is one byte, then a SOCKS5 request with the host. */
#pragma once

#include "src/net/endpoint.h"

/* No HTTP or SOCKS client begins with these. */
enum direct_request {
    DIRECT_LOOK_UP = 0xf0, /* answered by a direct_answer; an address is found if it is granted */
    DIRECT_CONNECT,        /* answered by one byte, a socks_reply, once the host has accepted */
    DIRECT_BEGIN,          /* the same, once the rules allow it; a later failure is a reset */
};

enum direct_verdict { DIRECT_FOUND, DIRECT_NOT_GRANTED, DIRECT_DENIED, DIRECT_FAILED };

struct direct_answer {
    uint8_t verdict;
    struct address address;
};

#define DIRECT_NAMES_MAX 4096

/* The names last looked up. Zeroed, it is empty. */
struct direct_names {
    char **names;   /* a ring of DIRECT_NAMES_MAX */
    uint64_t count; /* how many there have ever been */
};

/* Whether it is in 198.18/15, where the invented addresses are. */
bool direct_is_invented(const struct address *address);

/* Finds or invents the name's address. False when memory ran out. */
bool direct_address_of(struct direct_names *names, const char *name, struct address *address);

/* NULL if the address was never given out, or its name has been forgotten. */
const char *direct_name_of(const struct direct_names *names, const struct address *address);

void direct_names_free(struct direct_names *names);
