/* Hosts, patterns and address rules. Addresses are only data here: nothing is dialled. */
#include "src/net/access.h"
#include "src/net/direct.h"
#include "tests/unit/net/spans.h"
#include "tests/unit/unit.h"

#include <stdio.h>

static void add_patterns(struct strv *list, const char *words)
{
    for (struct span rest = span_of(words); rest.length > 0;) {
        const struct span word = span_cut(&rest, " ");
        AUTO_FREE char *pattern = strndup(word.data, word.length);
        struct error err = {0};
        ck_assert_msg(network_add_pattern(list, pattern, &err), "%s", err.text);
    }
}

static struct network network_of(const char *allow, const char *deny)
{
    struct network network = {.mode = NETWORK_ALLOWLIST};
    add_patterns(&network.allow, allow);
    add_patterns(&network.deny, deny);
    return network;
}

static struct endpoint endpoint_of(const char *text)
{
    struct endpoint endpoint;
    ck_assert_pstr_eq(endpoint_parse(span_of(text), &endpoint), NULL);
    return endpoint;
}

static const char *const spellings[][2] = {
    {"example.test", "example.test"},
    {"EXAMPLE.Test.:0443", "example.test:443"},
    {"_dmarc.xn--bcher-kva.test", "_dmarc.xn--bcher-kva.test"},
    {"1.2.3.4.test", "1.2.3.4.test"},
    {"0xg", "0xg"},
    {"192.0.2.1:65535", "192.0.2.1:65535"},
    {"2001:DB8:0::1", "[2001:db8::1]"},
    {"[2001:db8::1]:80", "[2001:db8::1]:80"},
    {"[::ffff:192.0.2.1]:80", "192.0.2.1:80"},
    {"::ffff:7f00:1", "127.0.0.1"},
};

START_TEST(a_host_has_one_normal_form)
{
    const struct endpoint endpoint = endpoint_of(spellings[_i][0]);
    char text[ENDPOINT_TEXT_SIZE];
    endpoint_format(&endpoint, text);
    ck_assert_str_eq(text, spellings[_i][1]);
}

static const struct span bad_hosts[] = {
    BYTES(""),
    BYTES("."),
    BYTES(":80"),
    BYTES("a.test.."),
    BYTES(".a.test"),
    BYTES("a..test"),
    BYTES("b.test\0.a.test"),
    BYTES("a.test\0"),
    BYTES("a.test\r\nHost"),
    BYTES("a.test\n"),
    BYTES("a .test"),
    BYTES("a.test@b.test"),
    BYTES("a.test:80@b.test"),
    BYTES("b.test#.a.test"),
    BYTES("b.test\\.a.test"),
    BYTES("b.test%2e.a.test"),
    BYTES("\xd0\xb0.test"),
    BYTES("a\xe3\x80\x82test"),
    BYTES("127.1"),
    BYTES("2130706433"),
    BYTES("0x7f000001"),
    BYTES("0X7F.0.0.1"),
    BYTES("0177.0.0.1"),
    BYTES("127.0.0.01"),
    BYTES("127.0.0.1."),
    BYTES("127.0.0.256"),
    BYTES("1.2.3.4.5"),
    BYTES("[127.0.0.1]"),
    BYTES("[a.test]"),
    BYTES("[::1"),
    BYTES("[::1%lo]"),
    BYTES("[::1]80"),
    BYTES("a.test:"),
    BYTES("a.test:0"),
    BYTES("a.test:65536"),
    BYTES("a.test:+80"),
    BYTES("a.test:18446744073709551696"),
    BYTES("a.test:80:80"),
};

START_TEST(an_odd_host_is_refused)
{
    struct endpoint endpoint;
    ck_assert_ptr_nonnull(endpoint_parse(bad_hosts[_i], &endpoint));
}

START_TEST(names_are_as_long_as_dns_allows)
{
    char name[ENDPOINT_NAME_MAX + 1];
    memset(name, 'a', sizeof(name));
    struct endpoint endpoint;
    ck_assert_ptr_null(endpoint_parse((struct span){name, 63}, &endpoint));
    ck_assert_ptr_nonnull(endpoint_parse((struct span){name, 64}, &endpoint));
    name[63] = name[127] = name[191] = '.';
    ck_assert_ptr_null(endpoint_parse((struct span){name, 253}, &endpoint));
    ck_assert_ptr_nonnull(endpoint_parse((struct span){name, 254}, &endpoint));
}

static const char *const bad_patterns[][2] = {
    {"*", "\"full\""},
    {"a*.test", "leading \"*.\""},
    {"*.*.test", "leading \"*.\""},
    {"*.", "empty"},
    {"*.192.0.2.1", "not an address"},
    {"https://a.test", "no scheme"},
    {"192.0.2.0/24", "prefix length"},
    {"b\xc3\xbc.test", "xn--"},
    {"a.test:http", "1 to 65535"},
    {"a\x1b.test", "\"a\\"},
};

START_TEST(a_bad_pattern_is_explained)
{
    AUTO_STRV struct strv list = {0};
    struct error err;
    ck_assert(!network_add_pattern(&list, bad_patterns[_i][0], &err));
    ck_assert_int_eq(err.code, ERROR_INVALID_PARAMS);
    ck_assert_msg(strstr(err.text, bad_patterns[_i][1]), "%s", err.text);
    ck_assert_uint_eq(list.count, 0);
}

START_TEST(patterns_are_kept_once_up_to_a_limit)
{
    AUTO_STRV struct strv list = {0};
    add_patterns(&list, "*.A.test.:443 *.a.test:443");
    ck_assert_uint_eq(list.count, 1);
    ck_assert_str_eq(list.items[0], "*.a.test:443");
    while (list.count < NETWORK_PATTERNS_MAX)
        strv_addf(&list, "h%zu.test", list.count);
    struct error err;
    ck_assert(network_add_pattern(&list, "h1.test", &err));
    ck_assert(!network_add_pattern(&list, "one-more.test", &err));
}

START_TEST(a_pattern_covers_only_narrower_ones)
{
    ck_assert(network_pattern_covers("*.a.test", "*.a.test:80"));
    ck_assert(network_pattern_covers("*.a.test", "*.b.a.test"));
    ck_assert(network_pattern_covers("[::1]", "[::1]:80"));
    ck_assert(!network_pattern_covers("a.test", "*.a.test"));
    ck_assert(!network_pattern_covers("a.test:80", "a.test"));
    ck_assert(!network_pattern_covers("*.b.a.test", "*.a.test"));
}

static const struct {
    const char *allow, *deny, *target;
    enum access access;
} hosts[] = {
    {"", "", "a.test:443", ACCESS_NOT_GRANTED},
    {"a.test", "", "A.TEST.:22", ACCESS_ALLOWED},
    {"a.test", "", "b.a.test:443", ACCESS_NOT_GRANTED},
    {"a.test", "", "a.test.b.test:443", ACCESS_NOT_GRANTED},
    {"a.test:443", "", "a.test:443", ACCESS_ALLOWED},
    {"a.test:443", "", "a.test:4430", ACCESS_NOT_GRANTED},
    {"*.a.test", "", "c.b.a.test:443", ACCESS_ALLOWED},
    {"*.a.test", "", "a.test:443", ACCESS_NOT_GRANTED},
    {"*.a.test", "", "nota.test:443", ACCESS_NOT_GRANTED},
    {"*.a.test", "", "b.not-a.test:443", ACCESS_NOT_GRANTED},
    {"*.a.test", "b.a.test", "B.a.test.:443", ACCESS_DENIED},
    {"b.a.test:443", "*.test", "b.a.test:443", ACCESS_DENIED},
    {"a.test", "a.test:22", "a.test:443", ACCESS_ALLOWED},
    {"", "a.test", "a.test:443", ACCESS_DENIED},
    {"192.0.2.1", "", "[::ffff:192.0.2.1]:80", ACCESS_ALLOWED},
    {"[64:ff9b::c000:201]", "192.0.2.1", "[64:ff9b::c000:201]:80", ACCESS_DENIED},
    {"192.0.2.1", "", "[64:ff9b::c000:201]:80", ACCESS_NOT_GRANTED},
    {"localhost:81", "", "127.0.0.1:81", ACCESS_ALLOWED},
    {"localhost:81", "", "[::1]:81", ACCESS_ALLOWED},
    {"localhost:81", "", "127.0.0.2:81", ACCESS_NOT_GRANTED},
    {"localhost:81", "", "0.0.0.0:81", ACCESS_NOT_GRANTED},
    {"localhost:81", "", "localhost:82", ACCESS_NOT_GRANTED},
    {"localhost:81", "127.0.0.1", "localhost:81", ACCESS_DENIED},
    {"127.0.0.2", "localhost:81", "127.0.0.2:81", ACCESS_DENIED},
};

START_TEST(a_host_is_judged_by_the_lists)
{
    CLEANUP(network_free) struct network network = network_of(hosts[_i].allow, hosts[_i].deny);
    const struct endpoint target = endpoint_of(hosts[_i].target);
    ck_assert_int_eq(access_check_host(&network, &target), hosts[_i].access);
}

/* Each range's edges, and their neighbours. */
static const struct {
    enum access access;
    const char *addresses;
} ranges[] = {
    {ACCESS_LOOPBACK, "127.0.0.0 127.255.255.255 0.0.0.0 0.255.255.255 :: ::1 ::ffff:127.0.0.1 "
                      "64:ff9b::7f00:1 2002:7f00:1::"},
    {ACCESS_LINK_LOCAL, "169.254.0.0 169.254.255.255 fe80:: febf::1 ::ffff:a9fe:1"},
    {ACCESS_PRIVATE, "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 "
                     "192.168.255.255 100.64.0.0 100.127.255.255 fc00:: fdff::1 fec0::1 "
                     "::ffff:10.0.0.1 64:ff9b::a00:1 2002:c0a8:1::1"},
    {ACCESS_RESERVED, "192.0.0.0 192.0.0.255 198.18.0.0 198.19.255.255 224.0.0.0 255.255.255.255 "
                      "ff02::1 ::2 ::7f00:1 64:ff9b:1::1 2001::1 100::1 4000::"},
    {ACCESS_ALLOWED, "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 "
                     "128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 "
                     "192.167.255.255 192.169.0.0 223.255.255.255 2001:db8::1 64:ff9b::c000:201"},
};

START_TEST(an_address_is_judged_by_its_range)
{
    for (struct span rest = span_of(ranges[_i].addresses); rest.length > 0;) {
        const struct span word = span_cut(&rest, " ");
        struct address address;
        ck_assert(address_parse(word, &address));
        const enum access access =
            access_check_address(&(struct network){0},
                                 &(struct endpoint){.host = "a.test", .port = 80}, &address, false);
        ck_assert_msg(access == ranges[_i].access, "%.*s: %s", (int)word.length, word.data,
                      access_rule(access));
    }
}

static const struct {
    const char *allow, *deny, *address;
    bool own;
    enum access access;
} answers[] = {
    {"a.test", "", "192.0.2.1", true, ACCESS_OWN_ADDRESS},
    {"192.0.2.1", "", "192.0.2.1", true, ACCESS_ALLOWED},
    {"10.0.0.1:80", "", "::ffff:10.0.0.1", false, ACCESS_ALLOWED},
    {"10.0.0.1:81", "", "10.0.0.1", false, ACCESS_PRIVATE},
    {"10.0.0.1", "", "10.0.0.2", false, ACCESS_PRIVATE},
    {"localhost:80", "", "127.0.0.1", true, ACCESS_LOOPBACK},
    {"a.test", "192.0.2.1", "192.0.2.1", false, ACCESS_DENIED},
    {"a.test", "192.0.2.1", "2002:c000:201::", false, ACCESS_DENIED},
    {"10.0.0.1", "10.0.0.1:80", "10.0.0.1", false, ACCESS_DENIED},
};

START_TEST(only_its_literal_grants_a_special_address)
{
    CLEANUP(network_free) struct network network = network_of(answers[_i].allow, answers[_i].deny);
    const struct address address = endpoint_of(answers[_i].address).address;
    ck_assert_int_eq(access_check_address(&network,
                                          &(struct endpoint){.host = "a.test", .port = 80},
                                          &address, answers[_i].own),
                     answers[_i].access);
}

START_TEST(local_ports_are_those_granted_and_not_denied)
{
    CLEANUP(network_free)
    struct network network =
        network_of("localhost:81 localhost:82 127.0.0.1:83 a.test:84", "localhost:82");
    uint16_t ports[NETWORK_PORTS_MAX];
    size_t count = 0;
    struct error err;
    ck_assert(network_local_ports(&network, ports, &count, &err));
    ck_assert(count == 1 && ports[0] == 81);

    network.publish[network.publish_count++] = (struct publication){.outside = 90, .inside = 81};
    ck_assert(!network_local_ports(&network, ports, &count, &err));
    ck_assert_ptr_nonnull(strstr(err.text, "both published"));
    network.publish_count = 0;

    for (int i = 0; i < NETWORK_PORTS_MAX; i++)
        strv_addf(&network.allow, "localhost:%d", 100 + i);
    ck_assert(!network_local_ports(&network, ports, &count, &err));
    ck_assert_ptr_nonnull(strstr(err.text, "more than 32"));

    strv_free(&network.allow);
    add_patterns(&network.allow, "localhost");
    ck_assert(!network_local_ports(&network, ports, &count, &err));
    ck_assert_ptr_nonnull(strstr(err.text, "name the port"));
}

START_TEST(the_variables_point_at_the_proxy)
{
    CLEANUP(network_free) struct network network = network_of("localhost:81", "");
    AUTO_STRV struct strv env = {0};
    network_environment(&network, 3128, NULL, &env);
    ck_assert(strv_contains(&env, "https_proxy=http://127.0.0.1:3128"));
    ck_assert(strv_contains(&env, "NO_PROXY=localhost,127.0.0.1,::1,0.0.0.0"));
    ck_assert(strv_contains(&env, "NODE_USE_ENV_PROXY=1"));

    strv_free(&env);
    add_patterns(&network.allow, "127.0.0.1:82");
    network_environment(&network, 3128, "word", &env);
    ck_assert(strv_contains(&env, "HTTP_PROXY=http://sbx:word@127.0.0.1:3128"));
    ck_assert(strv_contains(&env, "no_proxy=localhost,::1,0.0.0.0"));
}

START_TEST(an_invented_address_lasts_and_then_leads_nowhere)
{
    CLEANUP(direct_names_free) struct direct_names names = {0};
    struct address first, again;
    ck_assert(direct_address_of(&names, "a.test", &first) && direct_is_invented(&first));
    ck_assert(direct_address_of(&names, "a.test", &again) && address_equal(&first, &again));
    for (unsigned i = 0; i < DIRECT_NAMES_MAX; i++) {
        ck_assert_pstr_eq(direct_name_of(&names, &first), "a.test");
        char name[32];
        snprintf(name, sizeof(name), "n%u.test", i);
        ck_assert(direct_address_of(&names, name, &again) && direct_is_invented(&again));
    }
    ck_assert_ptr_null(direct_name_of(&names, &first));
    ck_assert_pstr_eq(direct_name_of(&names, &again), "n4095.test");
}

START_TEST(patterns_overlap_where_host_and_port_both_do)
{
    ck_assert(network_patterns_overlap("GET api.a.test/*", "*.a.test:443"));
    ck_assert(network_patterns_overlap("GET *.a.test:443/*", "api.a.test"));
    ck_assert(!network_patterns_overlap("GET api.a.test:80/*", "*.a.test:443"));
    ck_assert(!network_patterns_overlap("GET a.test/*", "*.a.test"));
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, patterns_overlap_where_host_and_port_both_do);
    tcase_add_test(tests, an_invented_address_lasts_and_then_leads_nowhere);
    tcase_add_loop_test(tests, a_host_has_one_normal_form, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, an_odd_host_is_refused, 0, COUNT_OF(bad_hosts));
    tcase_add_test(tests, names_are_as_long_as_dns_allows);
    tcase_add_loop_test(tests, a_bad_pattern_is_explained, 0, COUNT_OF(bad_patterns));
    tcase_add_test(tests, patterns_are_kept_once_up_to_a_limit);
    tcase_add_test(tests, a_pattern_covers_only_narrower_ones);
    tcase_add_loop_test(tests, a_host_is_judged_by_the_lists, 0, COUNT_OF(hosts));
    tcase_add_loop_test(tests, an_address_is_judged_by_its_range, 0, COUNT_OF(ranges));
    tcase_add_loop_test(tests, only_its_literal_grants_a_special_address, 0, COUNT_OF(answers));
    tcase_add_test(tests, local_ports_are_those_granted_and_not_denied);
    tcase_add_test(tests, the_variables_point_at_the_proxy);
}
