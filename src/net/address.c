/* Parses and formats IP addresses, and classifies them as public, private, loopback and so on. */
#include "src/net/address.h"

#include "src/base/macro.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <stdio.h>

#define V4(a, b, c, d) [10] = 0xff, 0xff, a, b, c, d
#define V4_BITS 96

const struct address address_loopbacks[2] = {{{V4(127, 0, 0, 1)}}, {{[15] = 1}}};

/* The first match decides, and what matches nothing is reserved. */
static const struct {
    struct address prefix;
    unsigned bits;
    enum address_kind kind;
} ranges[] = {
    {{{V4(0, 0, 0, 0)}}, V4_BITS + 8, ADDRESS_LOOPBACK},
    {{{V4(10, 0, 0, 0)}}, V4_BITS + 8, ADDRESS_PRIVATE},
    {{{V4(100, 64, 0, 0)}}, V4_BITS + 10, ADDRESS_PRIVATE},
    {{{V4(127, 0, 0, 0)}}, V4_BITS + 8, ADDRESS_LOOPBACK},
    {{{V4(168, 63, 129, 16)}}, V4_BITS + 32, ADDRESS_PRIVATE}, /* Azure's host agent */
    {{{V4(169, 254, 0, 0)}}, V4_BITS + 16, ADDRESS_LINK_LOCAL},
    {{{V4(172, 16, 0, 0)}}, V4_BITS + 12, ADDRESS_PRIVATE},
    {{{V4(192, 0, 0, 0)}}, V4_BITS + 24, ADDRESS_RESERVED},
    {{{V4(192, 168, 0, 0)}}, V4_BITS + 16, ADDRESS_PRIVATE},
    {{{V4(198, 18, 0, 0)}}, V4_BITS + 15, ADDRESS_RESERVED},
    {{{V4(224, 0, 0, 0)}}, V4_BITS + 3, ADDRESS_RESERVED},
    {{{V4(0, 0, 0, 0)}}, V4_BITS, ADDRESS_PUBLIC},
    {{{0}}, 127, ADDRESS_LOOPBACK},
    {{{0xfc}}, 7, ADDRESS_PRIVATE},
    {{{0xfe, 0x80}}, 10, ADDRESS_LINK_LOCAL},
    {{{0xfe, 0xc0}}, 10, ADDRESS_PRIVATE},
    {{{0x20, 0x01}}, 32, ADDRESS_RESERVED}, /* Teredo */
    {{{0x20}}, 3, ADDRESS_PUBLIC},
};

struct address address_from_v4(const void *four_bytes)
{
    struct address address = address_loopbacks[0];
    memcpy(address.bytes + 12, four_bytes, 4);
    return address;
}

bool address_is_v4(const struct address *address)
{
    return address_in_prefix(address, &address_loopbacks[0], V4_BITS);
}

bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

/* Not inet_pton, which accepts leading zeros on some systems. */
static bool parse_v4(struct span text, struct address *address)
{
    uint8_t bytes[4];
    for (size_t i = 0; i < sizeof(bytes); i++) {
        const struct span part = i < 3 ? span_cut(&text, ".") : text;
        uint64_t value = 0;
        if (!span_number(part, UINT8_MAX, &value) || (part.length > 1 && part.data[0] == '0'))
            return false;
        bytes[i] = (uint8_t)value;
    }
    *address = address_from_v4(bytes);
    return true;
}

bool address_parse(struct span text, struct address *address)
{
    if (span_until(text, ":") == text.length)
        return parse_v4(text, address);
    char copy[ADDRESS_TEXT_SIZE] = {0};
    if (text.length >= sizeof(copy) || span_while(text, "0123456789abcdefABCDEF:.") < text.length)
        return false;
    memcpy(copy, text.data, text.length);
    return inet_pton(AF_INET6, copy, address->bytes) == 1;
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
    if (address_is_v4(address)) {
        inet_ntop(AF_INET, address->bytes + 12, text, ADDRESS_TEXT_SIZE);
        return;
    }
    char bare[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, address->bytes, bare, sizeof(bare));
    snprintf(text, ADDRESS_TEXT_SIZE, "[%s]", bare);
}

bool address_in_prefix(const struct address *address, const struct address *prefix, unsigned bits)
{
    const unsigned whole = bits / 8, rest = bits % 8;
    return memcmp(address->bytes, prefix->bytes, whole) == 0 &&
           (rest == 0 || (address->bytes[whole] ^ prefix->bytes[whole]) >> (8 - rest) == 0);
}

struct address address_unwrap(const struct address *address)
{
    static const struct address nat64 = {{0x00, 0x64, 0xff, 0x9b}}, six_to_four = {{0x20, 0x02}};
    if (address_in_prefix(address, &nat64, 96))
        return address_from_v4(address->bytes + 12);
    if (address_in_prefix(address, &six_to_four, 16))
        return address_from_v4(address->bytes + 2);
    return *address;
}

enum address_kind address_classify(const struct address *address)
{
    const struct address inner = address_unwrap(address);
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (address_in_prefix(&inner, &ranges[i].prefix, ranges[i].bits))
            return ranges[i].kind;
    return ADDRESS_RESERVED;
}

bool address_from_socket(const struct sockaddr *from, struct address *address)
{
    const char *bytes = (const char *)from;
    if (from->sa_family == AF_INET)
        *address = address_from_v4(bytes + offsetof(struct sockaddr_in, sin_addr));
    else if (from->sa_family == AF_INET6)
        memcpy(address->bytes, bytes + offsetof(struct sockaddr_in6, sin6_addr), 16);
    else
        return false;
    return true;
}

socklen_t address_to_socket(const struct address *address, uint16_t port,
                            struct sockaddr_storage *to)
{
    if (address_is_v4(address)) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&v4.sin_addr, address->bytes + 12, 4);
        memcpy(to, &v4, sizeof(v4));
        return sizeof(v4);
    }
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&v6.sin6_addr, address->bytes, 16);
    memcpy(to, &v6, sizeof(v6));
    return sizeof(v6);
}
