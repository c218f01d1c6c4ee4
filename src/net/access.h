/* Whether a sandbox may reach a host, and then each address that the host resolved to. */
#pragma once

#include "src/net/endpoint.h"
#include "src/net/network.h"

enum access {
    ACCESS_ALLOWED,
    ACCESS_NOT_GRANTED,
    ACCESS_DENIED,
    ACCESS_MALFORMED,
    ACCESS_LOOPBACK,
    ACCESS_LINK_LOCAL,
    ACCESS_PRIVATE,
    ACCESS_RESERVED,
    ACCESS_OWN_ADDRESS,
};

/* Checks a host before it is resolved. For a literal address or localhost the answer is final; for
 * any other name, also check each of its addresses. A request rule allows its host, so also ask
 * requests_restrict. */
enum access access_check_host(const struct network *network, const struct endpoint *target);

/* Whether an entry of the allow list other than a request rule matches it. */
bool access_grants_whole_host(const struct network *network, const struct endpoint *target);

/* Checks a name that is looked up, when no port is known: it is allowed if any port would be. */
enum access access_check_name(const struct network *network, const struct endpoint *name);

/* For an address of an allowed name. `own` says that one of this host's interfaces has it. */
enum access access_check_address(const struct network *network, const struct endpoint *name,
                                 const struct address *address, bool own);

/* The name of the rule, as in a denial's `rule`. */
const char *access_rule(enum access access);

/* Why, as a phrase about the host. */
const char *access_reason(enum access access);
