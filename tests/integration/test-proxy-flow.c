/* How bytes, ends and failures pass through the proxy, and its limits. */
#include "daemon/network/internal.h"
#include "tests/integration/network/testbed.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#define SHORT_MS 20
#define GET "GET http://a.test/ HTTP/1.1\r\n\r\n"
#define SENT "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n"

static struct ends exchange(const char *request, const char *sent)
{
    const int client = testbed_ask(request);
    const int server = testbed_accept(testbed.origin);
    hear(server, sent);
    return (struct ends){client, server};
}

/* Writes until nothing more is taken, then checks that all of it arrives. */
static void stall_and_resume(int writer, int reader)
{
    const struct span block = {noise(65521), 65521};
    size_t total = 0;
    for (int idle_turns = 0; idle_turns < 200; testbed_turn()) {
        const struct span rest = span_from(block, total % block.length);
        const ssize_t sent = write(writer, rest.data, rest.length);
        idle_turns = sent > 0 ? 0 : idle_turns + 1;
        total += sent > 0 ? (size_t)sent : 0;
        REQUIRE(total < 128 * MIB, "more was taken than the kernel's buffers hold");
    }
    ck_assert_uint_gt(total, block.length);
    assert_joined(testbed_tunnel("a.test:443"));
    for (; total > 0; total -= min_size(total, block.length))
        hear_bytes(reader, (struct span){block.data, min_size(total, block.length)});
}

TEST(a_stalled_reader_holds_back_only_its_own_writer)
{
    testbed_start(.allow = "a.test");
    const struct ends ends = testbed_tunnel("a.test:443");
    stall_and_resume(ends.server, ends.client);
    stall_and_resume(ends.client, ends.server);
}

TEST(plain_http_has_backpressure_too)
{
    testbed_start(.allow = "a.test");
    const struct ends ends =
        exchange("PUT http://a.test/ HTTP/1.1\r\nContent-Length: 9000000000\r\n\r\n",
                 "PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 9000000000\r\nConnection: "
                 "close\r\n\r\n");
    stall_and_resume(ends.client, ends.server);
    say(ends.server, "HTTP/1.0 200 OK\r\n\r\n");
    hear(ends.client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
    stall_and_resume(ends.server, ends.client);
}

TEST(a_large_body_ends_at_its_last_byte)
{
    testbed_start(.allow = "a.test");
    const char *body = repeat("x", 50000);
    const struct ends ends = exchange(
        "PUT http://a.test/ HTTP/1.1\r\nContent-Length: 50000\r\n\r\n",
        "PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 50000\r\nConnection: close\r\n\r\n");
    say(ends.client, fmt("%sGET http://b.test/ HTTP/1.1\r\n\r\n", body));
    hear(ends.server, body);
    say(ends.server, "HTTP/1.1 204 Done\r\n\r\n");
    ck_assert_str_eq(hear_all(ends.server), "");
    hear_refusal(ends.client, 403, "b.test:80");
}

TEST_LOOP(either_end_may_finish_first, 2)
{
    testbed_start(.allow = "a.test");
    const size_t descriptors = system_descriptor_count(getpid());
    const struct ends ends = testbed_tunnel("a.test:443");
    const int first = _i ? ends.client : ends.server, second = _i ? ends.server : ends.client;
    say(first, "question");
    shutdown(first, SHUT_WR);
    ck_assert_str_eq(hear_all(second), "question");
    say(second, "answer");
    close(second);
    ck_assert_str_eq(hear_all(first), "answer");
    close(first);
    testbed_stop();
    ck_assert_uint_lt(system_descriptor_count(getpid()), descriptors);
}

TEST(a_client_that_has_finished_still_gets_its_response)
{
    testbed_start(.allow = "a.test");
    const int client = testbed_ask(GET);
    shutdown(client, SHUT_WR);
    const int server = testbed_accept(testbed.origin);
    ck_assert_str_eq(hear_all(server), SENT);
    say(server, "HTTP/1.1 200 OK\r\n\r\nbody");
    close(server);
    ck_assert_str_eq(hear_all(client), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nbody");
}

TEST(a_reset_is_passed_on_as_a_reset)
{
    testbed_start(.allow = "a.test");
    const struct ends ends = testbed_tunnel("a.test:443");
    setsockopt(ends.server, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(ends.server);
    hear_reset(ends.client);
}

TEST(a_cut_body_does_not_look_whole)
{
    testbed_start(.allow = "a.test");
    const struct ends ends = exchange(GET, SENT);
    say(ends.server, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf");
    close(ends.server);
    hear_reset(ends.client);
}

TEST(a_request_may_come_a_byte_at_a_time)
{
    testbed_start(.allow = "a.test");
    const struct span request =
        SPAN("\r\nCONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\nearly");
    const int client = testbed_connect(testbed.port);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (size_t i = 0; i < request.length; i++)
        say_bytes(client, (struct span){request.data + i, 1});
    hear(client, ESTABLISHED);
    hear(testbed_accept(testbed.origin), "early");
}

TEST(an_interim_response_is_passed_on)
{
    testbed_start(.allow = "a.test");
    const struct ends ends =
        exchange("PUT http://a.test/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n",
                 "PUT / HTTP/1.1\r\nHost: a.test\r\nExpect: 100-continue\r\nContent-Length: 1\r\n"
                 "Connection: close\r\n\r\n");
    say(ends.server, "HTTP/1.1 100 Continue\r\n\r\n");
    hear(ends.client, "HTTP/1.1 100 Continue\r\n\r\n");
    say(ends.client, "x");
    hear(ends.server, "x");
    say(ends.server, "HTTP/1.1 204 Done\r\n\r\n");
    hear(ends.client, "HTTP/1.1 204 Done\r\nConnection: keep-alive\r\n\r\n");
}

TEST(a_websocket_becomes_a_tunnel)
{
    testbed_start(.allow = "a.test");
    const char *fields = "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n";
    const struct ends ends = exchange(fmt("GET http://a.test/ HTTP/1.1\r\n%s", fields),
                                      fmt("GET / HTTP/1.1\r\nHost: a.test\r\n%s", fields));
    say(ends.server, fmt("HTTP/1.1 101 Go\r\n%sfirst", fields));
    hear(ends.client, fmt("HTTP/1.1 101 Go\r\n%sfirst", fields));
    assert_joined(ends);
}

TEST(a_silent_address_holds_up_the_next_only_briefly)
{
    testbed.answer = "2001:db8::1 2001:db8::2 192.0.2.1";
    testbed.silent = "[2001:db8::1]:443";
    testbed.system.stagger_ms = SHORT_MS;
    testbed_start(.allow = "a.test");
    hear(testbed_ask_tunnel("a.test:443"), ESTABLISHED);
    ck_assert(text_starts_with(buf_text(&testbed.dialled), "[2001:db8::1]:443;192.0.2.1:443;"));
}

TEST(a_client_that_never_asks_is_dropped)
{
    testbed.system.request_ms = SHORT_MS;
    testbed_start(.allow = "a.test");
    ck_assert_str_eq(hear_all(testbed_connect(testbed.port)), "");
}

TEST(a_head_that_never_ends_times_out)
{
    testbed.system.request_ms = 10 * SHORT_MS;
    testbed_start(.allow = "a.test");
    const int client = testbed_connect(testbed.port);
    ck_assert(fd_write_all(client, "GET ", 4));
    hear_refusal(client, 408, "never ended");
}

TEST(a_dial_times_out)
{
    testbed.silent = "192.0.2.1:443";
    testbed.system.opening_ms = SHORT_MS;
    testbed_start(.allow = "192.0.2.1");
    hear_refusal(testbed_ask_tunnel("192.0.2.1:443"), 504, "it timed out");
    testbed_stop();
}

TEST(a_look_up_times_out_and_does_not_hold_up_the_close)
{
    testbed.system.opening_ms = SHORT_MS;
    testbed_start(.allow = "slow.test");
    hear_refusal(testbed_ask_tunnel("slow.test:443"), 504, "the look-up timed out");
    testbed_stop();
    testbed_release_lookup();
}

TEST(a_slow_name_delays_no_other)
{
    testbed_start(.allow = "*.test");
    const int waiting = testbed_ask_tunnel("slow.test:443");
    TESTBED_UNTIL(testbed.lookups == 1);
    assert_joined(testbed_tunnel("a.test:443"));
    testbed_release_lookup();
    hear(waiting, ESTABLISHED);
}

TEST(silence_ends_a_tunnel_and_an_exchange)
{
    testbed.system.idle_ms = SHORT_MS;
    testbed_start(.allow = "a.test");
    hear_reset(testbed_ask_tunnel("a.test:443"));
    hear_refusal(testbed_ask(GET), 504, "it timed out");
}

TEST(a_half_closed_tunnel_has_its_own_limit)
{
    testbed.system.half_closed_ms = SHORT_MS;
    testbed_start(.allow = "a.test");
    const struct ends whole = testbed_tunnel("a.test:443"), half = testbed_tunnel("a.test:443");
    shutdown(half.client, SHUT_WR);
    hear_reset(half.client);
    assert_joined(whole);
}

TEST(connections_are_capped_and_given_back)
{
    testbed.system.connections_each = 2;
    testbed_start(.allow = "a.test");
    const struct ends first = testbed_tunnel("a.test:443"), second = testbed_tunnel("a.test:443");
    hear_refusal(testbed_ask_tunnel("a.test:443"), 503, "too many connections");
    ck_assert_str_eq(buf_text(&testbed.denials), "a.test:443 connection_limit -;");
    assert_joined(first);

    close(second.server);
    shutdown(second.client, SHUT_WR);
    hear_all(second.client);
    /* sbx-proxy passes the end on to the client before it reports it to the daemon. */
    TESTBED_UNTIL(testbed.proxy->admitted == 1);
    assert_joined(testbed_tunnel("a.test:443"));
}

TEST(one_sandbox_cannot_take_every_connection)
{
    testbed.system.connections_overall = 10;
    testbed_start(.allow = "a.test");
    for (int i = 0; i < 10; i++)
        testbed_tunnel("a.test:443");
    hear_refusal(testbed_ask_tunnel("a.test:443"), 503, "too many connections");
    testbed_start(.allow = "a.test");
    assert_joined(testbed_tunnel("a.test:443"));
}

TEST(running_out_of_descriptors_is_survived)
{
    testbed_start(.allow = "a.test");
    assert_joined(testbed_tunnel("a.test:443"));
    const int client = testbed_connect(testbed.port);
    struct rlimit limit;
    ck_assert(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    ck_assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}) == 0);
    testbed_turn();
    ck_assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    say(client, "CONNECT a.test:443 HTTP/1.1\r\n\r\n");
    hear(client, ESTABLISHED);
}

TEST(closing_ends_connections_in_every_state)
{
    testbed.silent = "192.0.2.1:1";
    testbed.system.linger_ms = SHORT_MS;
    testbed_start(.allow = "*.test");
    const int clients[] = {testbed_ask("GET "),
                           testbed_ask("\5"),
                           testbed_ask_tunnel("a.test:1"),
                           testbed_ask_tunnel("slow.test:1"),
                           exchange(GET, SENT).client,
                           testbed_tunnel("a.test:443").client};
    testbed_stop();
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        hear_reset(clients[i]);
    testbed_release_lookup();
}
