/* A host and port in normal form. Rules, look-ups and forwarded requests see only this form, so
 * none of them can read a name differently from the others. */
#pragma once

#include "src/net/address.h"

#define ENDPOINT_NAME_MAX 253
#define ENDPOINT_TEXT_SIZE (ENDPOINT_NAME_MAX + sizeof(":65535"))

struct endpoint {
    char host[ENDPOINT_NAME_MAX + 1]; /* lower case, no trailing dot, or as address_format */
    uint16_t port;                    /* 0 when none was given */
    bool literal;                     /* the host is `address` */
    struct address address;
};

/* These two return NULL, or what is wrong as a phrase. The first takes a host alone, and the
 * second HOST[:PORT]. An IPv6 address needs brackets only before a port. */
const char *endpoint_parse_host(struct span text, struct endpoint *endpoint);
const char *endpoint_parse(struct span text, struct endpoint *endpoint);

struct endpoint endpoint_from_address(const struct address *address, uint16_t port);

/* HOST:PORT, or HOST when there is no port. */
void endpoint_format(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE]);

/* Whether it is named exactly "localhost". */
bool endpoint_is_localhost(const struct endpoint *endpoint);

/* Whether `name` ends with a dot and then `suffix`. */
bool endpoint_name_below(struct span name, struct span suffix);
