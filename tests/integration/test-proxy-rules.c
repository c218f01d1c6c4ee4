/* What the proxy lets through, and what it dials. */
#include "tests/integration/network/testbed.h"

#define assert_dialled(text) ck_assert_str_eq(buf_text(&testbed.dialled), text)
#define assert_denials(text) ck_assert_str_eq(buf_text(&testbed.denials), text)

TEST(a_granted_name_is_resolved_once_and_dialled)
{
    testbed_start(.allow = "*.a.test:443");
    assert_joined(testbed_tunnel("WWW.a.test.:443"));
    assert_dialled("192.0.2.1:443;");
    assert_denials("");
    ck_assert_int_eq(testbed.lookups, 1);
}

static const char *const refused_hosts[][2] = {
    {"b.test:443", "b.test:443 allowlist b.test:443;"},
    {"www.a.test:22", "www.a.test:22 allowlist www.a.test:22;"},
    {"wwwa.test:443", "wwwa.test:443 allowlist wwwa.test:443;"},
    {"192.0.2.1:443", "192.0.2.1:443 allowlist 192.0.2.1:443;"},
    {"No.a.test.:443", "no.a.test:443 denylist -;"},
    {"me:secret@www.a.test:443", "...@www.a.test:443 malformed_host -;"},
    {"b\x1b\r.a.test:443", "b\\x1b\\x0d.a.test:443 malformed_host -;"},
    {"0x7f.1:443", "0x7f.1:443 malformed_host -;"},
};

TEST_EACH(a_refused_host_is_not_even_looked_up, refused_hosts)
{
    testbed_start(.allow = "*.a.test:443", .deny = "no.a.test");
    hear_refusal(testbed_ask_tunnel(refused_hosts[_i][0]), 403, "sbx blocked");
    assert_denials(refused_hosts[_i][1]);
    assert_dialled("");
    ck_assert_int_eq(testbed.lookups, 0);
}

TEST(an_empty_list_allows_nothing_and_the_refusal_names_the_grant)
{
    testbed_start(.allow = "");
    hear_refusal(testbed_ask("GET http://a.test/ HTTP/1.1\r\n\r\n"), 403,
                 "\r\n\r\nsbx blocked a.test:80: it is not in the sandbox's allowlist; to allow "
                 "it, add --allow-host a.test:80\n");
}

static const struct {
    const char *answer, *rule, *grant;
} special[] = {
    {"127.0.0.1", "loopback_address", "127.0.0.1:443"},
    {"::1", "loopback_address", "[::1]:443"},
    {"0.0.0.0", "loopback_address", "0.0.0.0:443"},
    {"::ffff:127.0.0.1", "loopback_address", "127.0.0.1:443"},
    {"169.254.0.1", "link_local_address", "169.254.0.1:443"},
    {"fe80::1", "link_local_address", "[fe80::1]:443"},
    {"10.0.0.1", "private_address", "10.0.0.1:443"},
    {"::ffff:192.168.0.1", "private_address", "192.168.0.1:443"},
    {"fd00::1", "private_address", "[fd00::1]:443"},
    {"64:ff9b::a00:1", "private_address", "[64:ff9b::a00:1]:443"},
    {"224.0.0.1", "reserved_address", "224.0.0.1:443"},
    {"!192.0.2.1", "own_address", "192.0.2.1:443"},
};

TEST_EACH(a_special_address_needs_the_grant_that_its_denial_names, special)
{
    testbed.answer = special[_i].answer;
    testbed_start(.allow = "a.test");
    hear_refusal(testbed_ask_tunnel("a.test:443"), 403, fmt("--allow-host %s", special[_i].grant));
    assert_denials(fmt("a.test:443 %s %s;", special[_i].rule, special[_i].grant));
    assert_dialled("");

    testbed_close_proxy();
    testbed_start(.allow = fmt("a.test %s", special[_i].grant));
    assert_joined(testbed_tunnel("a.test:443"));
    assert_dialled(fmt("%s;", special[_i].grant));
}

TEST(a_rebound_name_is_checked_again)
{
    testbed_start(.allow = "a.test");
    assert_joined(testbed_tunnel("a.test:443"));
    testbed.answer = "127.0.0.1";
    hear_refusal(testbed_ask_tunnel("a.test:443"), 403, "loopback");
    assert_dialled("192.0.2.1:443;");
    ck_assert_int_eq(testbed.lookups, 2);
}

TEST(a_failed_dial_never_falls_back_to_a_dropped_address)
{
    testbed.answer = "10.0.0.1 192.0.2.1 192.0.2.2 ::1";
    testbed.refusing = "192.0.2.1:443";
    testbed_start(.allow = "a.test", .deny = "192.0.2.2");
    hear_refusal(testbed_ask_tunnel("a.test:443"), 502, "Connection refused");
    assert_dialled("192.0.2.1:443;");
}

TEST(this_machine_s_interfaces_are_its_own)
{
    struct answer answer = {.count = 3, .addresses = {address_loopbacks[0]}};
    ck_assert(address_parse(span_of("64:ff9b::7f00:1"), &answer.addresses[1]));
    ck_assert(address_parse(span_of("2001:db8::5b8"), &answer.addresses[2]));
    system_mark_own(&answer);
    ck_assert(!answer.problem && answer.own[0] && answer.own[1] && !answer.own[2]);
}

TEST(a_name_without_an_address_is_no_denial)
{
    testbed.answer = "";
    testbed_start(.allow = "a.test");
    hear_refusal(testbed_ask_tunnel("a.test:443"), 502, "could not reach a.test:443");
    assert_denials("");
}

#define SENT "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n"

/* The server gets exactly `request`, and the client gets the answer and may ask again. */
static void serve_once(int client, const char *request)
{
    const int server = testbed_accept(testbed.origin);
    hear(server, request);
    say(server, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi");
    hear(client, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: keep-alive\r\n\r\nhi");
    ck_assert_str_eq(hear_all(server), "");
}

TEST(each_kept_alive_request_is_checked_anew)
{
    testbed_start(.allow = "a.test");
    const int client = testbed_ask("GET http://a.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n");
    serve_once(client, SENT);
    say(client, "GET http://a.test/ HTTP/1.1\r\n\r\n");
    serve_once(client, SENT);
    say(client, "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n");
    hear_refusal(client, 403, "b.test:80");
    assert_dialled("192.0.2.1:80;192.0.2.1:80;");
}

static const char *const bodies[][2] = {
    {"Content-Length: 3", "abc"},
    {"Transfer-Encoding: chunked", "3\r\nabc\r\n0\r\n\r\n"},
};

TEST_EACH(a_pipelined_request_does_not_ride_behind_a_body, bodies)
{
    testbed_start(.allow = "a.test");
    const int client = testbed_ask(
        fmt("PUT http://a.test/ HTTP/1.1\r\n%s\r\n\r\n%sGET http://b.test/ HTTP/1.1\r\n\r\n",
            bodies[_i][0], bodies[_i][1]));
    serve_once(client, fmt("PUT / HTTP/1.1\r\nHost: a.test\r\n%s\r\nConnection: close\r\n\r\n%s",
                           bodies[_i][0], bodies[_i][1]));
    hear_refusal(client, 403, "b.test:80");
}

TEST(a_server_cannot_turn_a_request_into_a_tunnel)
{
    testbed_start(.allow = "a.test");
    const int client = testbed_ask("GET http://a.test/ HTTP/1.1\r\n\r\n");
    say(testbed_accept(testbed.origin),
        "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
    hear_refusal(client, 502, "not asked for");
}

static const struct {
    const char *request, *part;
} bad_requests[] = {
    {"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", "this is a proxy"},
    {"\x16\x03\x01", "plain HTTP and SOCKS5"},
    {"PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "chunked body"},
};

TEST_EACH(a_bad_request_is_explained, bad_requests)
{
    testbed_start(.allow = "a.test");
    hear_refusal(testbed_ask(bad_requests[_i].request), 400, bad_requests[_i].part);
}

TEST(an_endless_head_is_refused)
{
    testbed_start(.allow = "a.test");
    hear_refusal(testbed_ask(fmt("GET http://a.test/%s", repeat("x", 100 * KIB))), 431, "64 KiB");
}

static int ask_socks(struct span request)
{
    const int client = testbed_connect(testbed.port);
    say_bytes(client, SPAN("\5\1\0"));
    hear_bytes(client, SPAN("\5\0"));
    say_bytes(client, request);
    return client;
}

TEST(socks_has_the_same_rules)
{
    testbed_start(.allow = "*.a.test:443");
    hear_bytes(ask_socks(SPAN("\5\1\0\3\6b.test\1\273")), SOCKS_REPLY("\2"));
    hear_bytes(ask_socks(SPAN("\5\1\0\1\300\0\2\1\1\273")), SOCKS_REPLY("\2"));
    hear_bytes(ask_socks(SPAN("\5\1\0\3\11b\0.a.test\1\273")), SOCKS_REPLY("\2"));
    hear_bytes(ask_socks(SPAN("\5\2\0\3\10w.a.test\1\273")), SOCKS_REPLY("\7"));
    hear_bytes(ask_socks(SPAN("\5\3\0\3\10w.a.test\1\273")), SOCKS_REPLY("\7"));
    hear_bytes(ask_socks(SPAN("\5\1\0\11")), SOCKS_REPLY("\10"));
    assert_denials("b.test:443 allowlist b.test:443;192.0.2.1:443 allowlist 192.0.2.1:443;"
                   "b\\x00.a.test malformed_host -;");
    assert_dialled("");

    const int client = ask_socks(SPAN("\5\1\0\3\10w.a.test\1\273early"));
    hear_bytes(client, SOCKS_REPLY("\0"));
    const int server = testbed_accept(testbed.origin);
    hear(server, "early");
    assert_joined((struct ends){client, server});

    testbed.answer = "10.0.0.1";
    hear_bytes(ask_socks(SPAN("\5\1\0\3\10w.a.test\1\273")), SOCKS_REPLY("\2"));
    assert_dialled("192.0.2.1:443;");
}

static int ask_as(const char *base64)
{
    return testbed_ask(
        fmt("CONNECT a.test:443 HTTP/1.1\r\nProxy-Authorization: Basic %s\r\n\r\n", base64));
}

TEST(a_shared_loopback_needs_the_credential_for_http)
{
    testbed_start(.allow = "a.test", .credential = "word");
    hear_refusal(testbed_ask_tunnel("b.test:443"), 407, "Proxy-Authenticate: Basic");
    hear_refusal(ask_as("c2J4Ondvcms="), 407, "password"); /* sbx:work */
    hear_refusal(ask_as("c2J4Ondvcg=="), 407, "password"); /* sbx:wor */
    assert_denials("");
    assert_dialled("");
    hear(ask_as("c2J4OndvcmQ="), ESTABLISHED);
}

TEST(the_credential_stops_at_the_proxy_and_is_needed_each_time)
{
    testbed_start(.allow = "a.test", .credential = "word");
    const int client = testbed_ask(
        "GET http://a.test/ HTTP/1.1\r\nProxy-Authorization: Basic c2J4OndvcmQ=\r\n\r\n");
    serve_once(client, SENT);
    say(client, "GET http://a.test/ HTTP/1.1\r\n\r\n");
    hear_refusal(client, 407, "password");
}

static void socks_answers(struct span sent, struct span answer)
{
    const int client = testbed_connect(testbed.port);
    say_bytes(client, sent);
    say_bytes(client, SPAN("\5\1\0\3\6a.test\1\273"));
    hear_bytes(client, answer);
}

TEST(a_shared_loopback_needs_the_credential_for_socks)
{
    testbed_start(.allow = "a.test", .credential = "word");
    socks_answers(SPAN("\5\1\0"), SPAN("\5\377"));
    socks_answers(SPAN("\5\2\0\2\1\3sbx\4work"), SPAN("\5\2\1\1"));
    socks_answers(SPAN("\5\2\0\2\1\3sbx\4word"), SPAN("\5\2\1\0\5\0"));
    assert_dialled("192.0.2.1:443;");
}

TEST(an_address_is_suggested_as_a_rule_for_a_name_that_has_rules_and_serves_no_other)
{
    testbed.answer = "10.0.0.1";
    testbed_start(.allow = "whole.test", .rule = "GET ruled.test/*");
    hear_refusal(testbed_ask("GET http://ruled.test/ HTTP/1.1\r\n\r\n"), 403,
                 "'HEAD 10.0.0.1:80/'");
    testbed_start(.allow = "whole.test", .rule = "GET ruled.test/*",
                  .second_rule = "HEAD 10.0.0.1:80/");
    hear_refusal(testbed_ask("GET http://whole.test/ HTTP/1.1\r\n\r\n"), 403, "private address");
    hear_refusal(testbed_ask("PUT http://10.0.0.1/ HTTP/1.1\r\n\r\n"), 403, "no request rule");
    hear_refusal(testbed_ask("GET http://ruled.test/ HTTP/1.1\r\nContent-Length: 1\r\n\r\nx"), 403,
                 "takes no body");
    ck_assert_str_eq(buf_text(&testbed.dialled), "");
    testbed_ask("GET http://ruled.test/ HTTP/1.1\r\n\r\n");
    hear(testbed_accept(testbed.origin), "GET / HTTP/1.1");
}
