/* Parses and compares host patterns, and builds a sandbox's proxy variables. */
#include "src/net/network.h"

#include "src/base/text.h"
#include "src/net/access.h"
#include "src/net/upstream.h"

/* A pattern in normal form, taken apart. */
struct pattern {
    bool wildcard;
    struct span host;
    uint16_t port; /* 0 is any */
};

static struct pattern pattern_split(const char *text)
{
    struct pattern pattern = {.host = span_of(text)};
    const char *colon = strrchr(text, ':');
    uint64_t port = 0;
    if (colon && span_number(span_of(colon + 1), UINT16_MAX, &port)) {
        pattern.port = (uint16_t)port;
        pattern.host.length = (size_t)(colon - text);
    }
    pattern.wildcard = span_skip(&pattern.host, "*.");
    return pattern;
}

static const char *pattern_check(struct span text, bool wildcard, struct endpoint *endpoint)
{
    if (span_until(text, "/") < text.length)
        return "give the host alone, with no scheme, path or prefix length";
    if (span_until(text, "*") < text.length)
        return "a wildcard is a leading \"*.\"; to allow every host, use the network \"full\"";
    const char *problem = endpoint_parse(text, endpoint);
    if (!problem && wildcard && endpoint->literal)
        return "a wildcard goes before a name, not an address";
    return problem;
}

bool network_add_pattern(struct strv *list, const char *pattern, struct error *err)
{
    struct span text = span_of(pattern);
    const bool wildcard = span_skip(&text, "*.");
    struct endpoint endpoint;
    const char *problem = pattern_check(text, wildcard, &endpoint);
    if (problem) {
        AUTO_BUF struct buf shown = {0};
        text_escape(&shown, pattern);
        return error_set(err, ERROR_INVALID_PARAMS,
                         "\"%.300s\" is not a host pattern: %s (examples: example.com, "
                         "*.example.com, example.com:443, localhost:5432)",
                         buf_text(&shown), problem);
    }

    char normal[2 + ENDPOINT_TEXT_SIZE] = "*.";
    endpoint_format(&endpoint, wildcard ? normal + 2 : normal);
    if (strv_contains(list, normal))
        return true;
    if (list->count >= NETWORK_PATTERNS_MAX)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "more than %d host patterns; combine some as *.SUFFIX",
                         NETWORK_PATTERNS_MAX);
    strv_add(list, normal);
    return !list->failed || error_no_memory(err);
}

bool network_pattern_covers(const char *outer, const char *inner)
{
    const struct pattern wide = pattern_split(outer), narrow = pattern_split(inner);
    if (wide.port && wide.port != narrow.port)
        return false;
    if (span_same(wide.host, narrow.host))
        return wide.wildcard == narrow.wildcard;
    return wide.wildcard && endpoint_name_below(narrow.host, wide.host);
}

static bool is_published(const struct network *network, uint16_t inside)
{
    for (size_t i = 0; i < network->publish_count; i++)
        if (network->publish[i].inside == inside)
            return true;
    return false;
}

bool network_local_ports(const struct network *network, uint16_t ports[NETWORK_PORTS_MAX],
                         size_t *count, struct error *err)
{
    *count = 0;
    for (size_t i = 0; network->mode == NETWORK_ALLOWLIST && i < network->allow.count; i++) {
        struct endpoint local;
        if (endpoint_parse(span_of(network->allow.items[i]), &local) ||
            !endpoint_is_localhost(&local) || access_check_host(network, &local) != ACCESS_ALLOWED)
            continue;
        if (local.port == 0)
            return error_set(err, ERROR_INVALID_PARAMS,
                             "network: \"localhost\" is granted a port at a time; name the port, "
                             "as in localhost:5432");
        if (is_published(network, local.port))
            return error_set(err, ERROR_INVALID_PARAMS,
                             "network: the sandbox's port %u cannot be both published and taken "
                             "by localhost:%u; drop one of the two",
                             local.port, local.port);
        if (*count == NETWORK_PORTS_MAX)
            return error_set(err, ERROR_INVALID_PARAMS,
                             "network: more than %d localhost ports are granted; grant fewer",
                             NETWORK_PORTS_MAX);
        ports[(*count)++] = local.port;
    }
    return true;
}

bool network_check_upstream(const char *url, struct error *err)
{
    struct upstream upstream;
    return upstream_parse(url, &upstream, err);
}

/* Builds NO_PROXY. Tools bypass the proxy to reach servers on the sandbox's own loopback. A
 * loopback address that is granted as a literal means the host's, so it is left off the list. */
static void list_bypassed(const struct network *network, struct buf *out)
{
    static const char *const loopbacks[][2] = {
        {"127.0.0.1", "127.0.0.1"}, {"[::1]", "::1"}, {"0.0.0.0", "0.0.0.0"}};
    buf_puts(out, "localhost");
    for (size_t i = 0; i < COUNT_OF(loopbacks); i++) {
        bool granted = false;
        for (size_t j = 0; j < network->allow.count && !granted; j++)
            granted = network_pattern_covers(loopbacks[i][0], network->allow.items[j]);
        if (!granted)
            buf_printf(out, ",%s", loopbacks[i][1]);
    }
}

void network_environment(const struct network *network, uint16_t port, const char *credential,
                         struct strv *env)
{
    /* ALL_PROXY gets an HTTP URL too, because some libraries fail at start-up on a SOCKS one.
     * Tools' own variables are set so that they override any proxy in a configuration file, which
     * the sandbox could not reach. */
    static const char *const proxies[] = {
        "HTTP_PROXY",       "http_proxy",      "HTTPS_PROXY",      "https_proxy",
        "ALL_PROXY",        "all_proxy",       "npm_config_proxy", "npm_config_https_proxy",
        "CARGO_HTTP_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY",
    };
    AUTO_BUF struct buf url = {0};
    AUTO_BUF struct buf bypassed = {0};
    buf_puts(&url, "http://");
    if (credential)
        buf_printf(&url, "sbx:%s@", credential);
    buf_printf(&url, "127.0.0.1:%u", port);
    list_bypassed(network, &bypassed);

    for (size_t i = 0; i < COUNT_OF(proxies); i++)
        strv_addf(env, "%s=%s", proxies[i], buf_text(&url));
    strv_addf(env, "NO_PROXY=%s", buf_text(&bypassed));
    strv_addf(env, "no_proxy=%s", buf_text(&bypassed));
    strv_add(env, "NODE_USE_ENV_PROXY=1");
    /* Java reads no proxy variable, and has no property for a password. */
    if (!credential)
        strv_addf(env,
                  "JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%u "
                  "-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%u "
                  "-Daether.connector.http.useSystemProperties=true",
                  port, port);
    env->failed |= url.failed || bypassed.failed;
}

bool network_copy(struct network *to, const struct network *from)
{
    *to = *from;
    to->allow = to->deny = (struct strv){0};
    strv_extend(&to->allow, &from->allow);
    strv_extend(&to->deny, &from->deny);
    return !to->allow.failed && !to->deny.failed;
}

void network_free(struct network *network)
{
    strv_free(&network->allow);
    strv_free(&network->deny);
    *network = (struct network){0};
}
