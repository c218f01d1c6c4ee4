/* Tunnels to hosts that have a secret or request rules. */
#include "src/base/json.h"
#include "tests/integration/network/tls-peer.h"

#define REAL "real-0123456789"
#define FAKE "fake-abcdefghij"
#define REAL_BASIC "bWU6cmVhbC0wMTIzNDU2Nzg5" /* of "me:" and each */
#define FAKE_BASIC "bWU6ZmFrZS1hYmNkZWZnaGlq"

#define ASKED(line, fields) line " HTTP/1.1\r\nHost: a.test\r\n" fields "\r\n"
#define KEPT "Connection: keep-alive\r\n"
#define PLAIN "Accept-Encoding: identity\r\n"
#define BEARER(token) "Authorization: Bearer " token "\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define SECURE_ENDS CLEANUP(secure_ends_close) struct secure_ends

static struct identity authority, root;

/* With a `rule`, that is the only grant, and there is no secret. */
static void start(const char *rule)
{
    authority = make_authority("the proxy");
    root = make_authority("a public root");
    AUTO_JSON json_t *tls = make_tls_settings(authority, root);
    AUTO_JSON json_t *secrets =
        json_pack("[{s:s, s:s, s:s, s:[sss], s:[s]}]", "name", "TOKEN", "stand_in", FAKE, "value",
                  REAL, "hosts", "a.test", "192.0.2.7", "[2001:db8::7]", "headers", "x-api-key");
    testbed_start(.allow = rule ? NULL : "*.test 192.0.2.7 [2001:db8::7]", .rule = rule,
                  .secrets = rule ? NULL : secrets, .tls = tls);
}

static struct secure_ends open_to_a(void)
{
    const struct secure_ends ends = shake_hands(testbed_tunnel("a.test:443"), "a.test", authority,
                                                make_server(root, "DNS:a.test", 1));
    ck_assert(ends.client_ready && ends.server_ready);
    return ends;
}

/* The server has heard a request with the secret. */
static struct secure_ends ask_with_secret(void)
{
    start(NULL);
    const struct secure_ends ends = open_to_a();
    tls_say(ends.client, ASKED("GET /", BEARER(FAKE)));
    tls_hear(ends.server, ASKED("GET /", BEARER(REAL) PLAIN KEPT));
    return ends;
}

static void tls_hear_refusal(struct secure_ends ends, int status, const char *part)
{
    bool whole = false;
    const char *response = tls_hear_all(ends.client, &whole);
    assert_contains(response, fmt("HTTP/1.1 %d ", status));
    assert_contains(response, part);
    ck_assert(whole);
    if (ends.server_ready)
        ck_assert_str_eq(tls_hear_all(ends.server, &whole), "");
}

static void await_denial(const char *denials)
{
    TESTBED_UNTIL(testbed.denials.length > 0);
    ck_assert_str_eq(buf_text(&testbed.denials), denials);
}

TEST(each_request_on_a_kept_connection_is_swapped_and_its_echo_replaced)
{
    SECURE_ENDS ends = ask_with_secret();
    const unsigned char *protocol = NULL;
    unsigned length = 0;
    SSL_get0_alpn_selected(ends.client, &protocol, &length);
    ck_assert(length == 8 && memcmp(protocol, "http/1.1", 8) == 0);
    tls_say(ends.server, "HTTP/1.1 302 Found\r\nLocation: https://b.test/" REAL "\r\n"
                         "Content-Length: 15\r\n\r\n" REAL);
    tls_hear(ends.client, "HTTP/1.1 302 Found\r\nLocation: https://b.test/" FAKE "\r\n"
                          "Content-Length: 15\r\n" KEPT "\r\n" FAKE);

    tls_say(ends.client, ASKED("POST /" FAKE, "Authorization: Basic " FAKE_BASIC "\r\n"
                                              "X-Api-Key: " FAKE "\r\nX-Other: " FAKE "\r\n"
                                              "Content-Length: 15\r\n") FAKE);
    tls_hear(ends.server, ASKED("POST /" FAKE, "Authorization: Basic " REAL_BASIC "\r\n"
                                               "X-Api-Key: " REAL "\r\nX-Other: " FAKE "\r\n" PLAIN
                                               "Content-Length: 15\r\n" KEPT) FAKE);
    tls_say(ends.server, OK "Content-Length: 24\r\n\r\n" REAL_BASIC);
    tls_hear(ends.client, OK "Content-Length: 24\r\n" KEPT "\r\n" FAKE_BASIC);

    SSL_shutdown(ends.server);
    bool whole = false;
    ck_assert_str_eq(tls_hear_all(ends.client, &whole), "");
    ck_assert_str_eq(buf_text(&testbed.dialled), "192.0.2.1:443;");
    ck_assert_uint_eq(testbed.denials.length, 0);
}

TEST(events_pass_at_once_and_an_echo_is_found_across_chunks)
{
    SECURE_ENDS ends = ask_with_secret();
    tls_say(ends.server, OK CHUNKED "\r\n9\r\ndata: 1\n\n\r\n");
    tls_hear(ends.client, OK CHUNKED KEPT "\r\n9\r\ndata: 1\n\n\r\n");
    tls_say(ends.server, "8\r\n> real-0\r\n");
    tls_hear(ends.client, "2\r\n> \r\n");
    tls_say(ends.server, "9\r\n123456789\r\n0\r\n\r\n");
    tls_hear(ends.client, "f\r\n" FAKE "\r\n0\r\n\r\n");
}

TEST(large_bodies_pass_both_ways_after_100_continue)
{
    start(NULL);
    SECURE_ENDS ends = open_to_a();
    tls_say(ends.client, ASKED("PUT /", "Expect: 100-continue\r\n" CHUNKED));
    tls_hear(ends.server, ASKED("PUT /", "Expect: 100-continue\r\n" PLAIN CHUNKED KEPT));
    tls_say(ends.server, "HTTP/1.1 100 Continue\r\n\r\n");
    tls_hear(ends.client, "HTTP/1.1 100 Continue\r\n\r\n");
    const char *chunk = fmt("10000\r\n%065536d\r\n", 7);
    for (int i = 0; i < 16; i++) {
        tls_say(ends.client, chunk);
        tls_hear(ends.server, chunk);
    }
    tls_say(ends.client, "0\r\n\r\n");
    tls_hear(ends.server, "0\r\n\r\n");
    tls_say(ends.server, OK "\r\n");
    tls_hear(ends.client, OK "Connection: close\r\n\r\n");
    for (int i = 0; i < 16; i++) { /* the echo straddles two records */
        tls_say(ends.server, fmt("%065530d" REAL ".", i));
        tls_hear(ends.client, fmt("%065530d" FAKE ".", i));
    }
}

TEST_LOOP(a_body_that_lasts_until_the_close_ends_as_it_did_upstream, 2)
{
    SECURE_ENDS ends = ask_with_secret();
    tls_say(ends.server, OK "\r\nit is real");
    if (_i)
        SSL_shutdown(ends.server);
    shutdown(SSL_get_fd(ends.server), SHUT_WR);
    bool whole = false;
    ck_assert_str_eq(tls_hear_all(ends.client, &whole), OK "Connection: close\r\n\r\nit is real");
    ck_assert_int_eq(whole, _i);
}

TEST(a_websocket_is_joined_and_its_frames_are_searched)
{
#define UPGRADE "Upgrade: websocket\r\n"
#define UPGRADING "Connection: Upgrade\r\n"
    start(NULL);
    SECURE_ENDS ends = open_to_a();
    tls_say(ends.client, ASKED("GET /", BEARER(FAKE) UPGRADE UPGRADING
                               "Sec-WebSocket-Extensions: permessage-deflate\r\n"));
    tls_hear(ends.server, ASKED("GET /", BEARER(REAL) UPGRADE PLAIN UPGRADING));
    tls_say(ends.server, "HTTP/1.1 101 Go\r\n" UPGRADE UPGRADING "\r\n\x81\x0f" REAL "\x81\4real");
    tls_hear(ends.client, "HTTP/1.1 101 Go\r\n" UPGRADE UPGRADING "\r\n\x81\x0f" FAKE "\x81\4real");
    tls_say(ends.client, FAKE);
    tls_hear(ends.server, FAKE);
}

TEST(a_compressed_answer_to_a_secret_is_refused)
{
    SECURE_ENDS ends = ask_with_secret();
    tls_say(ends.server, OK "Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx");
    tls_hear_refusal(ends, 502, "compressed");
}

static const struct {
    const char *name, *reason;
    long days;
    bool by_root;
} bad_certificates[] = {
    {"DNS:b.test", "mismatch", 1, true},
    {"DNS:a.test", "expired", -1, true},
    {"DNS:a.test", "issuer", 1, false},
};

TEST_EACH(a_bad_certificate_is_a_502_and_a_denial, bad_certificates)
{
    start(NULL);
    SECURE_ENDS ends =
        shake_hands(testbed_tunnel("a.test:443"), "a.test", authority,
                    make_server(bad_certificates[_i].by_root ? root : authority,
                                bad_certificates[_i].name, bad_certificates[_i].days));
    ck_assert(ends.client_ready && !ends.server_ready);
    tls_say(ends.client, ASKED("GET /", BEARER(FAKE)));
    tls_hear_refusal(ends, 502, bad_certificates[_i].reason);
    await_denial("a.test:443 server_certificate -;");
}

static const char *const addresses[][2] = {{"192.0.2.7", "192.0.2.7:8443"},
                                           {"2001:db8::7", "[2001:db8::7]:8443"}};

TEST_EACH(an_address_is_signed_for_and_verified, addresses)
{
    start(NULL);
    const char *host = addresses[_i][0], *target = addresses[_i][1];
    SECURE_ENDS ends = shake_hands(testbed_tunnel(target), host, authority,
                                   make_server(root, fmt("IP:%s", host), 1));
    tls_say(ends.client, fmt("GET / HTTP/1.1\r\nHost: %s\r\n" BEARER(FAKE) "\r\n", target));
    tls_hear(ends.server, fmt("GET / HTTP/1.1\r\nHost: %s\r\n" BEARER(REAL), target));
    SECURE_ENDS wrong =
        shake_hands(testbed_tunnel(target), host, authority, make_server(root, "IP:192.0.2.8", 1));
    ck_assert(!wrong.server_ready);
}

static const struct {
    const char *request, *reason;
    int status;
} bad_requests[] = {
    {"GET / HTTP/1.1\r\nHost: b.test\r\n\r\n", "Host", 403},
    {"GET / HTTP/1.1\r\nHost: a.test:444\r\n\r\n", "Host", 403},
    {"GET / HTTP/1.1\r\n\r\n", "Host", 403},
    {ASKED("GET /", "Host: a.test\r\n"), "Host", 403},
    {ASKED("GET https://b.test/", ""), "plain path", 403},
    {ASKED("CONNECT b.test:443", ""), "plain path", 403},
    {"PRI * HTTP/2.0\r\n\r\n", "only HTTP/1", 403},
    {ASKED("TRACE /", BEARER(FAKE)), "TRACE", 405},
};

TEST_EACH(a_request_that_could_lead_a_secret_elsewhere_is_refused, bad_requests)
{
    start(NULL);
    SECURE_ENDS ends = open_to_a();
    tls_say(ends.client, bad_requests[_i].request);
    tls_hear_refusal(ends, bad_requests[_i].status, bad_requests[_i].reason);
}

TEST(a_server_name_that_was_not_dialled_is_refused)
{
    start(NULL);
    SECURE_ENDS ends = shake_hands(testbed_tunnel("a.test:443"), "b.test", authority,
                                   make_server(root, "DNS:a.test", 1));
    ck_assert(!ends.client_ready);
    await_denial("a.test:443 tls_handshake -;");
}

TEST(another_host_keeps_its_own_tls_and_gets_the_stand_in)
{
    start(NULL);
    SECURE_ENDS ends = shake_hands(testbed_tunnel("b.test:443"), "b.test", root,
                                   make_server(root, "DNS:b.test", 1));
    tls_say(ends.client, ASKED("GET /", BEARER(FAKE)));
    tls_hear(ends.server, ASKED("GET /", BEARER(FAKE)));
}

TEST(without_tls_a_host_with_a_secret_gets_what_was_sent)
{
    start(NULL);
    const struct ends ssh = testbed_tunnel("a.test:22"), http = testbed_tunnel("a.test:80");
    say(ssh.server, "SSH-2.0-mock\r\n");
    hear(ssh.client, "SSH-2.0-mock\r\n");
    assert_joined(ssh);
    say(http.client, ASKED("GET /", BEARER(FAKE)));
    hear(http.server, ASKED("GET /", BEARER(FAKE)));
    testbed_ask(ASKED("GET http://a.test/", BEARER(FAKE)));
    hear(testbed_accept(testbed.origin), ASKED("GET /", BEARER(FAKE) "Connection: close\r\n"));
}

#define RULE "GET a.test/open"
#define ALLOWED ASKED("GET /open", "Accept-Encoding: gzip\r\n" KEPT)
#define EMPTY OK "Content-Length: 0\r\n" KEPT "\r\n"

TEST(rules_judge_every_request_over_tls)
{
    start(RULE);
    SECURE_ENDS ends = open_to_a();
    tls_say(ends.client, ALLOWED ASKED("PUT /open", ""));
    tls_hear(ends.server, ALLOWED);
    tls_say(ends.server, EMPTY);
    tls_hear(ends.client, EMPTY);
    tls_hear_refusal(ends, 403, "--allow-host 'PUT a.test:443/open'");
    await_denial("a.test:443 request_rule PUT a.test:443/open;");
}

TEST(rules_judge_plain_http_in_a_tunnel_and_outside_one)
{
    start(RULE);
    const struct ends ends = testbed_tunnel("a.test:80");
    say(ends.client, ALLOWED);
    hear(ends.server, ALLOWED);
    say(ends.server, EMPTY);
    hear(ends.client, EMPTY);
    say(ends.client, ASKED("GET /shut", ""));
    hear_refusal(ends.client, 403, "sbx blocked");
    ck_assert_str_eq(hear_all(ends.server), "");

    hear_refusal(testbed_ask(ASKED("GET http://a.test/shut", "")), 403, "sbx blocked");
    ck_assert_str_eq(buf_text(&testbed.dialled), "192.0.2.1:80;");
    testbed_ask(ASKED("GET http://a.test/open", ""));
    hear(testbed_accept(testbed.origin), "GET /open ");
}

TEST_LOOP(rules_refuse_another_protocol_whoever_speaks_first, 2)
{
    start(RULE);
    const struct ends ends = testbed_tunnel("a.test:22");
    say(_i ? ends.server : ends.client, "SSH-2.0-mock\r\n");
    await_denial("a.test:22 request_rule -;");
    if (_i)
        hear_reset(ends.client);
    else
        ck_assert_str_eq(hear_all(ends.server), "");
}
