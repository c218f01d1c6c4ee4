/* Parses an upstream proxy's URL, and matches hosts against NO_PROXY. */
#include "src/net/upstream.h"

#define SOCKS_SECRET_MAX 255

static bool percent_decode(struct span text, char *out, size_t max)
{
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        const int high = c == '%' && i + 2 < text.length ? span_hex_digit(text.data[i + 1]) : -1;
        const int low = high >= 0 ? span_hex_digit(text.data[i + 2]) : -1;
        if (low >= 0) {
            c = (char)(high * 16 + low);
            i += 2;
        }
        if (c == '\0' || length == max)
            return false;
        out[length++] = c;
    }
    out[length] = '\0';
    return true;
}

static const char *parse_credentials(struct span text, struct upstream *upstream)
{
    const size_t max = upstream->kind == UPSTREAM_SOCKS ? SOCKS_SECRET_MAX : UPSTREAM_SECRET_MAX;
    const struct span user = span_cut(&text, ":");
    upstream->authenticates = true;
    if (!percent_decode(user, upstream->user, sizeof(upstream->user) - 1) ||
        !percent_decode(text, upstream->password, max))
        return "its user name or password is too long or holds a NUL";
    return NULL;
}

static const char *parse_url(const char *url, struct upstream *upstream)
{
    struct span rest = span_trim(span_of(url));
    if (rest.length == 0)
        return NULL;
    if (span_skip(&rest, "socks5://") || span_skip(&rest, "socks5h://"))
        upstream->kind = UPSTREAM_SOCKS;
    else if (span_skip(&rest, "http://") || !strstr(url, "://"))
        upstream->kind = UPSTREAM_HTTP;
    else
        return "sbx speaks only plain HTTP and SOCKS5 to a proxy";

    const char *at = strrchr(rest.data, '@');
    if (at) {
        const size_t length = (size_t)(at - rest.data);
        const char *problem = parse_credentials((struct span){rest.data, length}, upstream);
        if (problem)
            return problem;
        rest = span_from(rest, length + 1);
    }
    const struct span authority = span_cut(&rest, "/");
    if (rest.length > 0)
        return "it has a path";
    const char *problem = endpoint_parse(authority, &upstream->endpoint);
    if (upstream->endpoint.port == 0)
        upstream->endpoint.port = upstream->kind == UPSTREAM_SOCKS ? 1080 : 80;
    return problem;
}

bool upstream_parse(const char *url, struct upstream *upstream, struct error *err)
{
    *upstream = (struct upstream){0};
    const char *problem = parse_url(url, upstream);
    if (!problem)
        return true;
    return error_set(err, ERROR_INVALID_PARAMS,
                     "the upstream proxy's URL cannot be used: %s; write it as "
                     "http://[USER:PASSWORD@]HOST:PORT or socks5://[USER:PASSWORD@]HOST:PORT",
                     problem);
}

static bool prefix_matches(struct span entry, const struct endpoint *target)
{
    const struct span base = span_cut(&entry, "/");
    const unsigned width = span_until(base, ":") < base.length ? 128 : 32;
    struct address prefix;
    uint64_t bits = 0;
    return target->literal && address_parse(base, &prefix) && span_number(entry, width, &bits) &&
           address_in_prefix(&target->address, &prefix, (unsigned)bits + 128 - width);
}

static bool entry_matches(struct span entry, const struct endpoint *target)
{
    if (span_is(entry, "*"))
        return true;
    if (span_until(entry, "/") < entry.length)
        return prefix_matches(entry, target);
    if (!span_skip(&entry, "*."))
        span_skip(&entry, ".");
    struct endpoint listed;
    if (endpoint_parse(entry, &listed) || (listed.port && listed.port != target->port))
        return false;
    return strcmp(listed.host, target->host) == 0 ||
           endpoint_name_below(span_of(target->host), span_of(listed.host));
}

bool upstream_bypassed(const char *no_proxy, const struct endpoint *target)
{
    if (target->literal ? address_classify(&target->address) == ADDRESS_LOOPBACK
                        : entry_matches(span_of("localhost"), target))
        return true;
    for (struct span rest = span_of(no_proxy); rest.length > 0;)
        if (entry_matches(span_cut(&rest, ", \t"), target))
            return true;
    return false;
}
