/* IP addresses, and which of them lead somewhere other than the public internet. */
#pragma once

#include "src/net/span.h"

#include <sys/socket.h>

/* IPv4 is held in its IPv4-mapped form, so the two spellings cannot be told apart. */
struct address {
    uint8_t bytes[16];
};

enum address_kind {
    ADDRESS_PUBLIC,
    ADDRESS_LOOPBACK, /* also the unspecified address, which dials this host */
    ADDRESS_LINK_LOCAL,
    ADDRESS_PRIVATE,
    ADDRESS_RESERVED,
};

#define ADDRESS_TEXT_SIZE 48

/* 127.0.0.1, then ::1. */
extern const struct address address_loopbacks[2];

struct address address_from_v4(const void *four_bytes);
bool address_is_v4(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);

/* Four decimal numbers with no leading zeros, or IPv6 with no brackets and no zone. */
bool address_parse(struct span text, struct address *address);

/* IPv6 is written in brackets. */
void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE]);

/* Whether the first `bits` of the 128 are the same. */
bool address_in_prefix(const struct address *address, const struct address *prefix, unsigned bits);

/* The IPv4 address that a NAT64 or 6to4 address leads to; any other address unchanged. */
struct address address_unwrap(const struct address *address);

enum address_kind address_classify(const struct address *address);

/* False for a family other than IPv4 and IPv6. */
bool address_from_socket(const struct sockaddr *from, struct address *address);
socklen_t address_to_socket(const struct address *address, uint16_t port,
                            struct sockaddr_storage *to);
