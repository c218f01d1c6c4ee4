/* The input is two rules and a request's head, with a newline after each rule. A rule allows all
 * that one it covers does, and the rule that is suggested for a request allows it. */
#include "src/net/requests.h"
#include "tests/fuzz/fuzz.h"

#define AUTO_NETWORK CLEANUP(network_free)

static bool read_rule(struct span line, struct network *network)
{
    AUTO_FREE char *text = strndup(line.data, line.length);
    struct error err;
    FUZZ_CHECK(text);
    if (!network_add_pattern(&network->allow, text, &err))
        return false;
    const char *normal = network->allow.items[0];
    FUZZ_CHECK(network_pattern_covers(normal, normal) && !strpbrk(normal, "'\"\\"));
    FUZZ_CHECK(network_add_pattern(&network->allow, normal, &err) && network->allow.count == 1);
    return true;
}

static bool allows(const struct network *network, const struct endpoint *target,
                   const struct http_request *request)
{
    char host[ENDPOINT_TEXT_SIZE];
    endpoint_format(target, host);
    return network_pattern_names(network->allow.items[0], host) &&
           !requests_check(network, target, request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = {(const char *)data, size};
    AUTO_NETWORK struct network outer = {.mode = NETWORK_ALLOWLIST};
    AUTO_NETWORK struct network inner = {.mode = NETWORK_ALLOWLIST};
    AUTO_NETWORK struct network suggested = {.mode = NETWORK_ALLOWLIST};
    AUTO_BUF struct buf rule = {0};
    struct http_request request;
    struct endpoint target;
    if (!read_rule(span_cut(&input, "\n"), &outer) || !read_rule(span_cut(&input, "\n"), &inner) ||
        http_parse_request(input, &request) || http_request_target(&request, &target) ||
        endpoint_is_localhost(&target))
        return 0;
    if (network_pattern_covers(outer.allow.items[0], inner.allow.items[0]))
        FUZZ_CHECK(allows(&outer, &target, &request) || !allows(&inner, &target, &request));
    if (requests_narrowest_rule(&target, &request, &rule))
        FUZZ_CHECK(read_rule(span_of(rule.data), &suggested) &&
                   allows(&suggested, &target, &request));
    else if (requests_restrict(&outer, &target))
        FUZZ_CHECK(requests_check(&outer, &target, &request));
    return 0;
}
