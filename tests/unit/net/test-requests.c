/* Request rules: their grammar, what they allow, and which cover which. */
#include "src/net/access.h"
#include "src/net/requests.h"
#include "tests/unit/unit.h"

#define AUTO_NETWORK CLEANUP(network_free)
#define FETCH "POST a.test/*/*/git-upload-pack"

static struct network network_of(const char *first, const char *second)
{
    struct network network = {.mode = NETWORK_ALLOWLIST};
    struct error err;
    ck_assert_msg(network_add_pattern(&network.allow, first, &err) &&
                      (!second || network_add_pattern(&network.allow, second, &err)),
                  "%s", err.text);
    return network;
}

static struct endpoint endpoint_of(const char *text)
{
    struct endpoint endpoint;
    ck_assert_ptr_null(endpoint_parse(span_of(text), &endpoint));
    return endpoint;
}

/* `line` is "METHOD PATH". The request points into `head`. */
static void parse(const char *line, const char *fields, struct buf *head,
                  struct http_request *request)
{
    const int method = (int)strcspn(line, " ");
    buf_printf(head, "%.*s http://a.test%s HTTP/1.1\r\n%s\r\n", method, line, line + method + 1,
               fields ? fields : "");
    ck_assert_pstr_eq(http_parse_request(span_of(head->data), request), NULL);
}

static const char *const spellings[][2] = {
    {"GET,HEAD A.Test.:443/A/*", "GET,HEAD a.test:443/A/*"},
    {"* *.a.test/", "* *.a.test/"},
    {"GET [2001:DB8::1]:8/a:1", "GET [2001:db8::1]:8/a:1"},
    {"GET a.test/%61%2a%2f'\xc3\xa9", "GET a.test/a%2A%2F%27%C3%A9"},
    {"GET a.test/%40me%2fa", "GET a.test/@me/a"},
};

START_TEST(a_rule_has_one_spelling)
{
    AUTO_NETWORK struct network network = network_of(spellings[_i][0], spellings[_i][1]);
    ck_assert_uint_eq(network.allow.count, 1);
    ck_assert_str_eq(network.allow.items[0], spellings[_i][1]);
}

static const char *const bad_rules[][2] = {
    {"get a.test/*", "capitals"},        {"GET, HEAD a.test/*", "commas"},
    {"GET,* a.test/*", "commas"},        {" a.test/*", "begins with"},
    {"GET a.test", "ends with a path"},  {"GET https://a.test/*", "no scheme"},
    {"GET a.test/a?b", "no query"},      {"GET a.test/**/a", "there is no"},
    {"GET a.test/a/../b", "only dots"},  {"GET */*", "wildcard"},
    {"GET localhost:80/*", "127.0.0.1"}, {"a.test/a", "put methods before"},
};

START_TEST(a_bad_rule_is_explained)
{
    AUTO_STRV struct strv list = {0};
    struct error err;
    ck_assert(!network_add_pattern(&list, bad_rules[_i][0], &err));
    ck_assert_msg(strstr(err.text, bad_rules[_i][1]), "%s", err.text);
}

static const struct {
    const char *rule, *line;
    const char *grant; /* that would allow it; NULL if the rule does */
    const char *fields;
} judged[] = {
    {"GET,HEAD a.test/*", "HEAD /a/b/?c=/../;", NULL, NULL},
    {"GET a.test/", "GET ?a", NULL, NULL},
    {"GET a.test/*", "PUT /a?token=b", "PUT a.test:443/a", NULL},
    {"GET a.test/a", "GET /%61", NULL, NULL},
    {"GET a.test/a", "GET /A", "GET a.test:443/A", NULL},
    {"GET a.test/a", "GET /a/", "GET a.test:443/a/", NULL},
    {"GET a.test/a/*", "GET /ab", "GET a.test:443/ab", NULL},
    {"GET a.test/%2A", "GET /a*", "GET a.test:443/a%2A", NULL},
    {"GET a.test/*.tgz", "GET /a.tgz.tgz", NULL, NULL},
    {"GET a.test/*.tgz", "GET /a/b.tgz", "GET a.test:443/a/b.tgz", NULL},
    {"GET a.test/@me/*", "GET /@me%2fa", NULL, NULL},
    {"GET a.test/api/*", "GET /api/group%2Fproject", NULL, NULL},
    {"GET a.test/a/*", "GET /a%2Fb", "GET a.test:443/a%2Fb", NULL},
    {FETCH, "POST /me/a.git/git-upload-pack", NULL, NULL},
    {FETCH, "POST /me/a/b/git-upload-pack", "POST a.test:443/me/a/b/git-upload-pack", NULL},
    {FETCH, "POST /me/a%2Fb/git-upload-pack", "POST a.test:443/me/a%2Fb/git-upload-pack", NULL},
    {"GET a.test/*", "GET /a/info/refs?service=git-upload-pack", NULL, NULL},
    {"GET a.test/*", "GET /a/info/refs?service=git-receive-pack",
     "POST a.test:443/a/git-receive-pack", NULL},
    {"GET a.test/*", "GET /info/%72efs?a&%73ervice=git%2Dreceive-pack",
     "POST a.test:443/git-receive-pack", NULL},
    {"GET a.test/*", "GET /a", "* a.test:443/a", "Connection: upgrade\r\nUpgrade: websocket\r\n"},
};

START_TEST(a_request_is_allowed_or_gets_the_rule_that_would)
{
    AUTO_NETWORK struct network network = network_of(judged[_i].rule, "* b.test/*");
    const struct endpoint target = endpoint_of("a.test:443");
    AUTO_BUF struct buf head = {0};
    AUTO_BUF struct buf grant = {0};
    struct http_request request;
    parse(judged[_i].line, judged[_i].fields, &head, &request);
    ck_assert(!requests_check(&network, &target, &request) == !judged[_i].grant);
    ck_assert(requests_narrowest_rule(&target, &request, &grant));
    if (judged[_i].grant)
        ck_assert_str_eq(grant.data, judged[_i].grant);
    AUTO_NETWORK struct network granted = network_of(grant.data, NULL);
    ck_assert_pstr_eq(requests_check(&granted, &target, &request), NULL);
}

static const char *const ambiguous[][2] = {
    {"GET /a/../b", NULL},
    {"GET /a/.", NULL},
    {"GET /a/%2e%2E/b", NULL},
    {"GET /a/..%2fb", NULL},
    {"GET /@a%2f..", NULL},
    {"GET /a/..%20/b", NULL},
    {"GET //a", NULL},
    {"GET /a/%2Fb", NULL},
    {"GET /a\\b", NULL},
    {"GET /a%5cb", NULL},
    {"GET /%252e", NULL},
    {"GET /%25%32%65", NULL},
    {"GET /%u002e", NULL},
    {"GET /a%", NULL},
    {"GET /a;b", NULL},
    {"GET /a%3Fb", NULL},
    {"GET /a%23b", NULL},
    {"GET /a%00", NULL},
    {"GET /%c0%ae", NULL},
    {"get /a", NULL},
    {"GET /a?b&_method=PUT", NULL},
    {"GET /a", "X-HTTP-Method-Override: PUT\r\n"},
    {"GET /a", "x_http_method: PUT\r\n"},
    {"GET /a", "X-Original-URL: /b\r\n"},
};

START_TEST(no_rule_allows_an_ambiguous_request_but_a_whole_host_does)
{
    AUTO_NETWORK struct network network = network_of("* a.test/*", NULL);
    AUTO_NETWORK struct network whole = network_of("* a.test/*", "a.test");
    const struct endpoint target = endpoint_of("a.test:443");
    AUTO_BUF struct buf head = {0};
    AUTO_BUF struct buf grant = {0};
    struct http_request request;
    parse(ambiguous[_i][0], ambiguous[_i][1], &head, &request);
    ck_assert_ptr_nonnull(requests_check(&network, &target, &request));
    ck_assert(!requests_narrowest_rule(&target, &request, &grant) && grant.length == 0);
    ck_assert_pstr_eq(requests_check(&whole, &target, &request), NULL);
}

START_TEST(a_long_path_gets_a_rule_that_fits)
{
    AUTO_BUF struct buf line = {0};
    AUTO_BUF struct buf head = {0};
    AUTO_BUF struct buf grant = {0};
    const struct endpoint target = endpoint_of("a.test:443");
    struct http_request request;
    buf_printf(&line, "GET /a/%0*d", _i ? (int)REQUEST_PATH_MAX : NETWORK_RULE_PATH_MAX, 0);
    parse(line.data, NULL, &head, &request);
    requests_narrowest_rule(&target, &request, &grant);
    ck_assert_str_eq(buf_text(&grant), _i ? "" : "GET a.test:443/a/*");
}

static const struct {
    const char *rule, *other, *target;
    bool restricted, in_force;
} hosts[] = {
    {"GET a.test/*", NULL, "a.test:1", true, true},
    {"GET *.a.test/*", NULL, "b.a.test:1", true, true},
    {"GET b.a.test/*", "*.a.test", "b.a.test:1", false, false},
    {"GET a.test/*", "a.test:2", "a.test:1", true, true},
    {"GET a.test/*", "a.test:2", "a.test:2", false, true},
    {"GET 127.0.0.1:1/*", "localhost:2", "127.0.0.1:1", true, true},
    {"GET 127.0.0.1:1/*", "localhost:1", "127.0.0.1:1", false, true},
};

START_TEST(a_grant_of_the_whole_host_lifts_its_rules)
{
    AUTO_NETWORK struct network network = network_of(hosts[_i].rule, hosts[_i].other);
    const struct endpoint target = endpoint_of(hosts[_i].target);
    ck_assert_int_eq(access_check_host(&network, &target), ACCESS_ALLOWED);
    ck_assert(requests_restrict(&network, &target) == hosts[_i].restricted);
    ck_assert(network_has_request_rules(&network) == hosts[_i].in_force);
}

START_TEST(a_loopback_address_with_a_rule_goes_through_the_proxy)
{
    AUTO_NETWORK struct network network = network_of("GET 127.0.0.1:1/*", NULL);
    AUTO_STRV struct strv env = {0};
    uint16_t ports[NETWORK_PORTS_MAX];
    size_t count = 1;
    struct error err;
    network_environment(&network, 2, NULL, &env);
    ck_assert(strv_contains(&env, "NO_PROXY=localhost,::1,0.0.0.0"));
    ck_assert(network_local_ports(&network, ports, &count, &err) && count == 0);
}

/* The first of each pair covers the second, and not the reverse. */
static const char *const nested[][2] = {
    {"a.test", "* a.test/*"},
    {"* a.test/*", "GET a.test/*"},
    {"GET,HEAD a.test/*", "HEAD a.test/*"},
    {"GET *.a.test/*", "GET b.a.test:1/*"},
    {"GET a.test/*", "GET a.test/a/*"},
    {"GET a.test/*", "GET a.test/*a"},
    {"GET a.test/*/a", "GET a.test/b*/a"},
    {"GET a.test/a*", "GET a.test/a"},
    {"GET a.test/*", "GET a.test/%2A"},
};

START_TEST(a_rule_covers_only_what_is_narrower)
{
    ck_assert(network_pattern_covers(nested[_i][0], nested[_i][1]));
    ck_assert(!network_pattern_covers(nested[_i][1], nested[_i][0]));
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_rule_has_one_spelling, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, a_bad_rule_is_explained, 0, COUNT_OF(bad_rules));
    tcase_add_loop_test(tests, a_request_is_allowed_or_gets_the_rule_that_would, 0,
                        COUNT_OF(judged));
    tcase_add_loop_test(tests, no_rule_allows_an_ambiguous_request_but_a_whole_host_does, 0,
                        COUNT_OF(ambiguous));
    tcase_add_loop_test(tests, a_long_path_gets_a_rule_that_fits, 0, 2);
    tcase_add_loop_test(tests, a_grant_of_the_whole_host_lifts_its_rules, 0, COUNT_OF(hosts));
    tcase_add_test(tests, a_loopback_address_with_a_rule_goes_through_the_proxy);
    tcase_add_loop_test(tests, a_rule_covers_only_what_is_narrower, 0, COUNT_OF(nested));
}
