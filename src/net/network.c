/* Parses and compares host patterns, and builds a sandbox's proxy variables. */
#include "src/net/network.h"

#include "src/base/text.h"
#include "src/net/access.h"
#include "src/net/upstream.h"

#define METHOD_MAX 32
#define METHODS_MAX 128

/* A pattern in normal form, taken apart. */
struct pattern {
    bool wildcard;
    struct span host;
    uint16_t port;             /* 0 is any */
    struct span methods, path; /* empty unless it is a request rule */
};

/* Takes a request rule's methods and path off `text`, which leaves the host and port. */
static struct pattern cut_request(struct span text)
{
    struct pattern pattern = {.host = text};
    if (span_until(text, " ") < text.length) {
        pattern.methods = span_cut(&text, " ");
        pattern.host = (struct span){text.data, span_until(text, "/")};
        pattern.path = span_from(text, pattern.host.length);
    }
    return pattern;
}

static struct pattern pattern_split(const char *text)
{
    struct pattern pattern = cut_request(span_of(text));
    size_t after = pattern.host.length;
    while (after > 0 && pattern.host.data[after - 1] != ':')
        after--;
    uint64_t port = 0;
    if (after > 0 && span_number(span_from(pattern.host, after), UINT16_MAX, &port)) {
        pattern.port = (uint16_t)port;
        pattern.host.length = after - 1;
    }
    pattern.wildcard = span_skip(&pattern.host, "*.");
    return pattern;
}

/* These three append their part's normal form, and return NULL or what is wrong as a phrase. */
static const char *read_host(struct span text, bool in_rule, struct buf *normal)
{
    const bool wildcard = span_skip(&text, "*.");
    if (span_until(text, "/") < text.length)
        return "give the host alone, with no scheme, path or prefix length, or put methods before "
               "it to make a request rule";
    if (span_until(text, "*") < text.length)
        return "a wildcard is a leading \"*.\"; to allow every host, use the network \"full\"";
    struct endpoint endpoint;
    const char *problem = endpoint_parse(text, &endpoint);
    if (problem)
        return problem;
    if (wildcard && endpoint.literal)
        return "a wildcard goes before a name, not an address";
    if (in_rule && !wildcard && endpoint_is_localhost(&endpoint))
        return "a port of localhost is relayed unread; name 127.0.0.1 to have its requests judged";
    char host[ENDPOINT_TEXT_SIZE];
    endpoint_format(&endpoint, host);
    buf_printf(normal, "%s%s", wildcard ? "*." : "", host);
    return NULL;
}

static const char *read_methods(struct span text, struct buf *normal)
{
    const char *const problem = "a request rule begins with \"*\", or with methods in capitals "
                                "that only commas separate, and one space";
    if (text.length == 0 || text.length > METHODS_MAX || text.data[text.length - 1] == ',')
        return problem;
    const bool any = span_is(text, "*");
    for (struct span rest = text; !any && rest.length > 0;)
        if (!network_is_method(span_cut(&rest, ",")))
            return problem;
    buf_printf(normal, "%.*s ", (int)text.length, text.data);
    return NULL;
}

static const char *read_path(struct span text, struct buf *normal)
{
    if (text.length == 0)
        return "a request rule ends with a path; \"/*\" is every path";
    if (span_until(text, "? ") < text.length)
        return "a request rule has no query, and a space in its path is written %20";
    if (strstr(text.data, "**"))
        return "a final \"*\" matches the rest of a path, and any other matches within a segment; "
               "there is no \"**\"";
    struct request_path path;
    const char *problem = request_path_parse_pattern(text, &path);
    if (problem)
        return problem;
    const size_t start = normal->length;
    request_path_write(&path, SIZE_MAX, normal);
    return normal->length - start > NETWORK_RULE_PATH_MAX
               ? "a rule's path has at most 256 characters"
               : NULL;
}

static const char *read_pattern(const char *text, struct buf *normal)
{
    if (!network_is_request_rule(text))
        return read_host(span_of(text), false, normal);
    if (strstr(text, "://"))
        return "a request rule has no scheme; name the port instead";
    const struct pattern parts = cut_request(span_of(text));
    const char *problem = read_methods(parts.methods, normal);
    if (!problem)
        problem = read_host(parts.host, true, normal);
    return problem ? problem : read_path(parts.path, normal);
}

bool network_add_pattern(struct strv *list, const char *pattern, struct error *err)
{
    AUTO_BUF struct buf normal = {0};
    const char *problem = read_pattern(pattern, &normal);
    if (problem) {
        AUTO_BUF struct buf shown = {0};
        text_escape(&shown, pattern);
        return error_set(err, ERROR_INVALID_PARAMS,
                         "\"%.300s\" is not a host pattern: %s (examples: example.com, "
                         "*.example.com, example.com:443, localhost:5432, \"GET,HEAD "
                         "example.com/*\")",
                         buf_text(&shown), problem);
    }
    if (normal.failed)
        return error_no_memory(err);
    if (strv_contains(list, normal.data))
        return true;
    if (list->count >= NETWORK_PATTERNS_MAX)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "more than %d host patterns; combine some as *.SUFFIX",
                         NETWORK_PATTERNS_MAX);
    strv_add(list, normal.data);
    return !list->failed || error_no_memory(err);
}

bool network_is_request_rule(const char *pattern)
{
    return strchr(pattern, ' ') != NULL;
}

bool network_is_method(struct span text)
{
    return text.length > 0 && text.length <= METHOD_MAX &&
           span_while(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == text.length;
}

static bool host_covers(const struct pattern *wide, const struct pattern *narrow)
{
    if (span_same(wide->host, narrow->host))
        return wide->wildcard == narrow->wildcard;
    return wide->wildcard && endpoint_name_below(narrow->host, wide->host);
}

bool network_pattern_names(const char *outer, const char *inner)
{
    const struct pattern wide = pattern_split(outer), narrow = pattern_split(inner);
    return (!wide.port || wide.port == narrow.port) && host_covers(&wide, &narrow);
}

bool network_patterns_overlap(const char *a, const char *b)
{
    const struct pattern one = pattern_split(a), other = pattern_split(b);
    return (!one.port || !other.port || one.port == other.port) &&
           (host_covers(&one, &other) || host_covers(&other, &one));
}

static bool lists_method(struct span list, struct span method)
{
    bool found = span_is(list, "*");
    while (!found && list.length > 0)
        found = span_same(span_cut(&list, ","), method);
    return found;
}

bool network_pattern_allows(const char *pattern, struct span methods,
                            const struct request_path *path)
{
    if (!network_is_request_rule(pattern))
        return true;
    const struct pattern rule = cut_request(span_of(pattern));
    while (methods.length > 0)
        if (!lists_method(rule.methods, span_cut(&methods, ",")))
            return false;
    struct request_path paths;
    return !request_path_parse_pattern(rule.path, &paths) && request_path_matches(&paths, path);
}

bool network_pattern_covers(const char *outer, const char *inner)
{
    if (!network_pattern_names(outer, inner))
        return false;
    if (!network_is_request_rule(inner))
        return !network_is_request_rule(outer);
    const struct pattern narrow = cut_request(span_of(inner));
    struct request_path paths;
    return !request_path_parse_pattern(narrow.path, &paths) &&
           network_pattern_allows(outer, narrow.methods, &paths);
}

bool network_has_request_rules(const struct network *network)
{
    for (size_t i = 0; network->mode == NETWORK_ALLOWLIST && i < network->allow.count; i++) {
        const char *rule = network->allow.items[i];
        bool in_force = network_is_request_rule(rule);
        for (size_t j = 0; in_force && j < network->allow.count; j++)
            in_force = network_is_request_rule(network->allow.items[j]) ||
                       !network_pattern_names(network->allow.items[j], rule);
        if (in_force)
            return true;
    }
    return false;
}

uint16_t network_pattern_port(const char *pattern)
{
    return pattern_split(pattern).port;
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
            granted = network_pattern_names(loopbacks[i][0], network->allow.items[j]);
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
