/* A host that parses has one plain spelling, which means the same again and is its own grant. */
#include "src/net/access.h"
#include "src/net/upstream.h"
#include "tests/fuzz/fuzz.h"

static void check_endpoint(struct span input)
{
    struct endpoint endpoint, again;
    if (endpoint_parse(input, &endpoint))
        return;
    char text[ENDPOINT_TEXT_SIZE];
    endpoint_format(&endpoint, text);
    FUZZ_CHECK(strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]") == strlen(text));
    FUZZ_CHECK(!endpoint_parse(span_of(text), &again));
    FUZZ_CHECK(strcmp(again.host, endpoint.host) == 0 && again.port == endpoint.port &&
               again.literal == endpoint.literal);

    CLEANUP(network_free) struct network network = {.mode = NETWORK_ALLOWLIST};
    struct error err;
    FUZZ_CHECK(access_check_host(&network, &endpoint) == ACCESS_NOT_GRANTED);
    FUZZ_CHECK(network_add_pattern(&network.allow, text, &err));
    FUZZ_CHECK(access_check_host(&network, &endpoint) == ACCESS_ALLOWED);
    FUZZ_CHECK(network_add_pattern(&network.deny, text, &err));
    FUZZ_CHECK(access_check_host(&network, &endpoint) == ACCESS_DENIED);
}

static void check_pattern(const char *text)
{
    AUTO_STRV struct strv list = {0};
    struct error err;
    if (!network_add_pattern(&list, text, &err))
        return;
    FUZZ_CHECK(network_pattern_covers(list.items[0], list.items[0]));
    FUZZ_CHECK(network_add_pattern(&list, list.items[0], &err) && list.count == 1);
}

static void check_upstream(const char *text)
{
    struct upstream upstream;
    struct error err;
    if (upstream_parse(text, &upstream, &err) && upstream.kind != UPSTREAM_NONE)
        FUZZ_CHECK(upstream.endpoint.host[0] && upstream.endpoint.port);

    struct endpoint target;
    FUZZ_CHECK(!endpoint_parse(span_of("192.0.2.1:80"), &target));
    FUZZ_CHECK(!upstream_bypassed(text, &target) || strpbrk(text, "*/.:"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_endpoint((struct span){(const char *)data, size});
    AUTO_FREE char *text = strndup((const char *)data, size);
    FUZZ_CHECK(text);
    check_pattern(text);
    check_upstream(text);
    return 0;
}
