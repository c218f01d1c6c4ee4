/* Chaining. The test plays the upstream proxy. */
#include "tests/integration/network/testbed.h"

#define HTTP_URL "http://me:word@proxy.test:3128"
#define LOGIN "Proxy-Authorization: Basic bWU6d29yZA==\r\n"

static struct ends ask_through(const char *url, const char *request)
{
    testbed.answer = "10.0.0.1";
    testbed_start(.allow = "a.test", .upstream = url);
    const int client = request ? testbed_ask(request) : testbed_ask_tunnel("A.test.:443");
    return (struct ends){client, testbed_accept(testbed.origin)};
}

TEST(a_tunnel_goes_through_an_http_proxy)
{
    const struct ends ends = ask_through(HTTP_URL, NULL);
    hear(ends.server, "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n" LOGIN "\r\n");
    say(ends.server, "HTTP/1.0 200 OK\r\nVia: x\r\n\r\nwelcome");
    hear(ends.client, ESTABLISHED "welcome");
    assert_joined(ends);

    hear_refusal(testbed_ask_tunnel("b.test:443"), 403, "b.test:443");
    ck_assert_str_eq(buf_text(&testbed.dialled), "10.0.0.1:3128;");
    ck_assert_int_eq(testbed.lookups, 1);
}

TEST(a_plain_request_goes_through_an_http_proxy)
{
    const struct ends ends = ask_through(
        HTTP_URL, "GET http://a.test/p HTTP/1.1\r\nProxy-Authorization: Basic eDp5\r\n\r\n");
    hear(ends.server,
         "GET http://a.test/p HTTP/1.1\r\nHost: a.test\r\n" LOGIN "Connection: close\r\n\r\n");
    say(ends.server, "HTTP/1.1 204 Done\r\n\r\n");
    hear(ends.client, "HTTP/1.1 204 Done\r\n");
}

TEST(trace_never_reaches_a_proxy_that_could_echo_its_password)
{
    testbed.answer = "10.0.0.1";
    testbed_start(.allow = "a.test", .upstream = HTTP_URL);
    hear_refusal(testbed_ask("TRACE http://a.test/ HTTP/1.1\r\nMax-Forwards: 0\r\n\r\n"), 405,
                 "TRACE");
    hear_refusal(testbed_ask("trace http://a.test/ HTTP/1.1\r\n\r\n"), 405, "TRACE");
    ck_assert_str_eq(buf_text(&testbed.dialled), "");
    testbed_ask("OPTIONS http://a.test/ HTTP/1.1\r\n\r\n");
    hear(testbed_accept(testbed.origin),
         "OPTIONS http://a.test/ HTTP/1.1\r\nHost: a.test\r\n" LOGIN);
}

static void play_socks(int server, struct span request)
{
    hear_bytes(server, SPAN("\5\2\0\2"));
    say(server, "\5\2");
    hear(server, "\1\2me\4word");
    say_bytes(server, SPAN("\1\0"));
    hear_bytes(server, request);
    say_bytes(server, SOCKS_REPLY("\0"));
}

TEST(a_tunnel_goes_through_a_socks_proxy)
{
    const struct ends ends = ask_through("socks5://me:word@proxy.test", NULL);
    play_socks(ends.server, SPAN("\5\1\0\3\6a.test\1\273"));
    hear(ends.client, ESTABLISHED);
    assert_joined(ends);
    ck_assert_str_eq(buf_text(&testbed.dialled), "10.0.0.1:1080;");
}

TEST(a_plain_request_goes_through_a_socks_proxy_without_its_password)
{
    const struct ends ends =
        ask_through("socks5h://me:word@proxy.test", "GET http://a.test/ HTTP/1.1\r\n\r\n");
    play_socks(ends.server, SPAN("\5\1\0\3\6a.test\0\120"));
    hear(ends.server, "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n");
}

static const struct {
    const char *url, *request;
    struct span answer;
    const char *part;
} failures[] = {
    {HTTP_URL, NULL, BYTES("HTTP/1.1 407 No\r\n\r\n"), "check the user and password"},
    {HTTP_URL, "GET http://a.test/ HTTP/1.1\r\n\r\n", BYTES("HTTP/1.1 407 No\r\n\r\n"),
     "check the user and password"},
    {HTTP_URL, NULL, BYTES("HTTP/1.1 403 No\r\n\r\n"), "proxy.test:3128: it answered 403"},
    {HTTP_URL, NULL, BYTES("what?\n\n"), "not HTTP"},
    {HTTP_URL, NULL, BYTES(""), "closed the connection"},
    {"socks5://proxy.test", NULL, BYTES("HTTP"), "not SOCKS5"},
    {"socks5://proxy.test", NULL, BYTES("\5\377"), "wants credentials"},
    {"socks5://me:word@proxy.test", NULL, BYTES("\5\2\1\1"), "refused the user"},
    {"socks5://proxy.test", NULL, BYTES("\5\0\5\2\0\1\0\0\0\0\0\0"), "refused the request"},
};

TEST_EACH(a_failing_upstream_is_named_and_not_gone_round, failures)
{
    const struct ends ends = ask_through(failures[_i].url, failures[_i].request);
    say_bytes(ends.server, failures[_i].answer);
    shutdown(ends.server, SHUT_WR);
    hear_refusal(ends.client, 502, failures[_i].part);
    assert_lacks(strchr(buf_text(&testbed.dialled), ';'), ":");
    ck_assert_str_eq(buf_text(&testbed.denials), "");
}

static const char *first_hop(const char *target)
{
    buf_free(&testbed.dialled);
    testbed_ask_tunnel(target);
    testbed_accept(testbed.origin);
    return buf_text(&testbed.dialled);
}

TEST(the_environment_names_the_upstream_unless_the_policy_does)
{
    setenv("http_proxy", "192.0.2.7:1", 1);
    setenv("HTTPS_PROXY", "192.0.2.8:2", 1);
    setenv("NO_PROXY", "direct.test", 1);
    testbed_start(.allow = "*.test localhost:81");
    ck_assert_str_eq(first_hop("a.test:80"), "192.0.2.7:1;");
    ck_assert_str_eq(first_hop("a.test:443"), "192.0.2.8:2;");
    ck_assert_str_eq(first_hop("direct.test:443"), "192.0.2.1:443;");
    ck_assert_str_eq(first_hop("localhost:81"), "127.0.0.1:81;");

    testbed_start(.allow = "*.test", .upstream = "192.0.2.9:3");
    ck_assert_str_eq(first_hop("a.test:443"), "192.0.2.9:3;");
    testbed_start(.allow = "*.test", .upstream = "");
    ck_assert_str_eq(first_hop("a.test:443"), "192.0.2.1:443;");
}

TEST(a_host_that_goes_round_the_upstream_meets_the_address_rules)
{
    setenv("no_proxy", "a.test", 1);
    testbed.answer = "10.0.0.1";
    testbed_start(.allow = "a.test", .upstream = HTTP_URL);
    hear_refusal(testbed_ask_tunnel("a.test:443"), 403, "private address");
}

TEST(an_unusable_variable_is_named)
{
    setenv("ALL_PROXY", "socks4://me:secret@proxy.test", 1);
    struct error err;
    ck_assert(!testbed_try_start((struct testbed_options){0}, &err));
    ck_assert_int_eq(err.code, ERROR_EXECUTION);
    assert_contains(err.text, "sbxd's ALL_PROXY");
    assert_lacks(err.text, "secret");
    testbed_stop();
}
