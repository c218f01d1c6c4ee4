/* Parses a host and port into normal form, and rejects ambiguous spellings. */
#include "src/net/endpoint.h"

#include <stdio.h>

#define LABEL_MAX 63

static const char *check_characters(struct span name)
{
    for (size_t i = 0; i < name.length; i++) {
        const char c = span_lower(name.data[i]);
        if ((unsigned char)c >= 0x80)
            return "an international name must be written in its xn-- form";
        if (!(c >= 'a' && c <= 'z') && !(c >= '0' && c <= '9') && c != '-' && c != '_' && c != '.')
            return "a name has only letters, digits, hyphens, underscores and dots";
    }
    return NULL;
}

/* Resolvers read a name that ends in such a label as an address: 127.1, 0x7f000001. */
static bool is_numeric(struct span label)
{
    const char *digits = span_skip(&label, "0x") ? "0123456789abcdefABCDEF" : "0123456789";
    return span_while(label, digits) == label.length;
}

static const char *check_labels(struct span name)
{
    for (;;) {
        const bool last = span_until(name, ".") == name.length;
        const struct span label = span_cut(&name, ".");
        if (label.length == 0 || label.length > LABEL_MAX)
            return "each part of a name has 1 to 63 characters";
        if (last && is_numeric(label))
            return "an IPv4 address is four decimal numbers up to 255, with no leading zeros";
        if (last)
            return NULL;
    }
}

static const char *parse_name(struct span name, struct endpoint *endpoint)
{
    if (name.length > 0 && name.data[name.length - 1] == '.')
        name.length--;
    if (name.length == 0)
        return "the host is empty";
    if (name.length > ENDPOINT_NAME_MAX)
        return "a name has at most 253 characters";
    const char *problem = check_characters(name);
    if (!problem)
        problem = check_labels(name);
    for (size_t i = 0; !problem && i < name.length; i++)
        endpoint->host[i] = span_lower(name.data[i]);
    return problem;
}

const char *endpoint_parse_host(struct span text, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){0};
    const bool bracketed =
        text.length >= 2 && text.data[0] == '[' && text.data[text.length - 1] == ']';
    if (bracketed)
        text = (struct span){text.data + 1, text.length - 2};
    const bool colon = span_until(text, ":") < text.length;
    struct address address;
    if ((colon || !bracketed) && address_parse(text, &address)) {
        *endpoint = endpoint_from_address(&address, 0);
        return NULL;
    }
    if (colon || bracketed)
        return "it is not a name, nor an IPv6 address such as [2001:db8::1]";
    return parse_name(text, endpoint);
}

const char *endpoint_parse(struct span text, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){0};
    if (span_until(text, "@") < text.length)
        return "a user name or password cannot be part of a host";
    size_t after = text.length;
    while (after > 0 && text.data[after - 1] != ':')
        after--;
    const bool has_port =
        after > 0 && (span_until(text, ":") == after - 1 || text.data[after - 2] == ']');
    if (!has_port)
        return endpoint_parse_host(text, endpoint);

    uint64_t port = 0;
    if (!span_number(span_from(text, after), UINT16_MAX, &port) || port == 0)
        return "a port is a number from 1 to 65535";
    const char *problem = endpoint_parse_host((struct span){text.data, after - 1}, endpoint);
    endpoint->port = (uint16_t)port;
    return problem;
}

struct endpoint endpoint_from_address(const struct address *address, uint16_t port)
{
    struct endpoint endpoint = {.port = port, .literal = true, .address = *address};
    address_format(address, endpoint.host);
    return endpoint;
}

void endpoint_format(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE])
{
    if (endpoint->port)
        snprintf(text, ENDPOINT_TEXT_SIZE, "%s:%u", endpoint->host, endpoint->port);
    else
        snprintf(text, ENDPOINT_TEXT_SIZE, "%s", endpoint->host);
}

bool endpoint_is_localhost(const struct endpoint *endpoint)
{
    return strcmp(endpoint->host, "localhost") == 0;
}

bool endpoint_name_below(struct span name, struct span suffix)
{
    return name.length > suffix.length + 1 && name.data[name.length - suffix.length - 1] == '.' &&
           span_same(span_from(name, name.length - suffix.length), suffix);
}
