/* How bytes, ends and failures pass through the proxy, and its limits. */
#include "tests/integration/network/rig.h"

#include <netinet/tcp.h>
#include <sys/resource.h>

#define SHORT_MS 20
#define GET "GET http://a.test/ HTTP/1.1\r\n\r\n"
#define SENT "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n"

static struct ends exchange(const char *request, const char *sent)
{
    const int client = rig_ask(request);
    const int server = rig_accept(rig.origin);
    hear(server, sent);
    return (struct ends){client, server};
}

/* Writes until nothing more is taken, then checks that all of it arrives. */
static void stall_and_resume(int writer, int reader)
{
    const struct span block = {noise(65521), 65521};
    size_t total = 0;
    for (int idle_turns = 0; idle_turns < 200; rig_turn()) {
        const struct span rest = span_from(block, total % block.length);
        const ssize_t sent = write(writer, rest.data, rest.length);
        idle_turns = sent > 0 ? 0 : idle_turns + 1;
        total += sent > 0 ? (size_t)sent : 0;
        REQUIRE(total < 128 * MIB, "more was taken than the kernel's buffers hold");
    }
    ck_assert_uint_gt(total, block.length);
    assert_joined(rig_tunnel("a.test:443"));
    for (; total > 0; total -= min_size(total, block.length))
        hear_bytes(reader, (struct span){block.data, min_size(total, block.length)});
}

TEST(a_stalled_reader_holds_back_only_its_own_writer)
{
    rig_start(.allow = "a.test");
    const struct ends ends = rig_tunnel("a.test:443");
    stall_and_resume(ends.server, ends.client);
    stall_and_resume(ends.client, ends.server);
}

TEST(plain_http_has_backpressure_too)
{
    rig_start(.allow = "a.test");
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
    rig_start(.allow = "a.test");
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
    rig_start(.allow = "a.test");
    const size_t descriptors = system_descriptor_count(getpid());
    const struct ends ends = rig_tunnel("a.test:443");
    const int first = _i ? ends.client : ends.server, second = _i ? ends.server : ends.client;
    say(first, "question");
    shutdown(first, SHUT_WR);
    ck_assert_str_eq(hear_all(second), "question");
    say(second, "answer");
    close(second);
    ck_assert_str_eq(hear_all(first), "answer");
    close(first);
    rig_stop();
    ck_assert_uint_lt(system_descriptor_count(getpid()), descriptors);
}

TEST(a_client_that_has_finished_still_gets_its_response)
{
    rig_start(.allow = "a.test");
    const int client = rig_ask(GET);
    shutdown(client, SHUT_WR);
    const int server = rig_accept(rig.origin);
    ck_assert_str_eq(hear_all(server), SENT);
    say(server, "HTTP/1.1 200 OK\r\n\r\nbody");
    close(server);
    ck_assert_str_eq(hear_all(client), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nbody");
}

TEST(a_reset_is_passed_on_as_a_reset)
{
    rig_start(.allow = "a.test");
    const struct ends ends = rig_tunnel("a.test:443");
    setsockopt(ends.server, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(ends.server);
    hear_reset(ends.client);
}

TEST(a_cut_body_does_not_look_whole)
{
    rig_start(.allow = "a.test");
    const struct ends ends = exchange(GET, SENT);
    say(ends.server, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf");
    close(ends.server);
    hear_reset(ends.client);
}

TEST(a_request_may_come_a_byte_at_a_time)
{
    rig_start(.allow = "a.test");
    const struct span request =
        SPAN("\r\nCONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\nearly");
    const int client = rig_connect(rig.port);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (size_t i = 0; i < request.length; i++)
        say_bytes(client, (struct span){request.data + i, 1});
    hear(client, ESTABLISHED);
    hear(rig_accept(rig.origin), "early");
}

TEST(an_interim_response_is_passed_on)
{
    rig_start(.allow = "a.test");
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
    rig_start(.allow = "a.test");
    const char *fields = "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n";
    const struct ends ends = exchange(fmt("GET http://a.test/ HTTP/1.1\r\n%s", fields),
                                      fmt("GET / HTTP/1.1\r\nHost: a.test\r\n%s", fields));
    say(ends.server, fmt("HTTP/1.1 101 Go\r\n%sfirst", fields));
    hear(ends.client, fmt("HTTP/1.1 101 Go\r\n%sfirst", fields));
    assert_joined(ends);
}

TEST(a_silent_address_holds_up_the_next_only_briefly)
{
    rig.answer = "2001:db8::1 2001:db8::2 192.0.2.1";
    rig.silent = "[2001:db8::1]:443";
    rig.system.stagger_ms = SHORT_MS;
    rig_start(.allow = "a.test");
    hear(rig_ask_tunnel("a.test:443"), ESTABLISHED);
    ck_assert(text_starts_with(buf_text(&rig.dialled), "[2001:db8::1]:443;192.0.2.1:443;"));
}

TEST(a_client_that_never_asks_is_dropped)
{
    rig.system.request_ms = SHORT_MS;
    rig_start(.allow = "a.test");
    ck_assert_str_eq(hear_all(rig_connect(rig.port)), "");
}

TEST(a_head_that_never_ends_times_out)
{
    rig.system.request_ms = 10 * SHORT_MS;
    rig_start(.allow = "a.test");
    const int client = rig_connect(rig.port);
    ck_assert(fd_write_all(client, "GET ", 4));
    hear_refusal(client, 408, "never ended");
}

TEST(a_dial_times_out)
{
    rig.silent = "192.0.2.1:443";
    rig.system.opening_ms = SHORT_MS;
    rig_start(.allow = "192.0.2.1");
    hear_refusal(rig_ask_tunnel("192.0.2.1:443"), 504, "it timed out");
    rig_stop();
}

TEST(a_look_up_times_out_and_does_not_hold_up_the_close)
{
    rig.system.opening_ms = SHORT_MS;
    rig_start(.allow = "slow.test");
    hear_refusal(rig_ask_tunnel("slow.test:443"), 504, "the look-up timed out");
    rig_stop();
    rig_release_lookup();
}

TEST(a_slow_name_delays_no_other)
{
    rig_start(.allow = "*.test");
    const int waiting = rig_ask_tunnel("slow.test:443");
    RIG_UNTIL(rig.lookups == 1);
    assert_joined(rig_tunnel("a.test:443"));
    rig_release_lookup();
    hear(waiting, ESTABLISHED);
}

TEST(silence_ends_a_tunnel_and_an_exchange)
{
    rig.system.idle_ms = SHORT_MS;
    rig_start(.allow = "a.test");
    hear_reset(rig_ask_tunnel("a.test:443"));
    hear_refusal(rig_ask(GET), 504, "it timed out");
}

TEST(a_half_closed_tunnel_has_its_own_limit)
{
    rig.system.half_closed_ms = SHORT_MS;
    rig_start(.allow = "a.test");
    const struct ends whole = rig_tunnel("a.test:443"), half = rig_tunnel("a.test:443");
    shutdown(half.client, SHUT_WR);
    hear_reset(half.client);
    assert_joined(whole);
}

TEST(connections_are_capped_and_given_back)
{
    rig.system.connections_each = 2;
    rig_start(.allow = "a.test");
    const struct ends first = rig_tunnel("a.test:443"), second = rig_tunnel("a.test:443");
    hear_refusal(rig_ask_tunnel("a.test:443"), 503, "too many connections");
    ck_assert_str_eq(buf_text(&rig.denials), "a.test:443 connection_limit -;");
    assert_joined(first);

    close(second.server);
    shutdown(second.client, SHUT_WR);
    hear_all(second.client);
    assert_joined(rig_tunnel("a.test:443"));
}

TEST(one_sandbox_cannot_take_every_connection)
{
    rig.system.connections_overall = 10;
    rig_start(.allow = "a.test");
    for (int i = 0; i < 10; i++)
        rig_tunnel("a.test:443");
    hear_refusal(rig_ask_tunnel("a.test:443"), 503, "too many connections");
    rig_start(.allow = "a.test");
    assert_joined(rig_tunnel("a.test:443"));
}

TEST(running_out_of_descriptors_is_survived)
{
    rig_start(.allow = "a.test");
    assert_joined(rig_tunnel("a.test:443"));
    const int client = rig_connect(rig.port);
    struct rlimit limit;
    ck_assert(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    ck_assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}) == 0);
    rig_turn();
    ck_assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    say(client, "CONNECT a.test:443 HTTP/1.1\r\n\r\n");
    hear(client, ESTABLISHED);
}

TEST(closing_ends_connections_in_every_state)
{
    rig.silent = "192.0.2.1:1";
    rig.system.linger_ms = SHORT_MS;
    rig_start(.allow = "*.test");
    const int clients[] = {rig_ask("GET "),
                           rig_ask("\5"),
                           rig_ask_tunnel("a.test:1"),
                           rig_ask_tunnel("slow.test:1"),
                           exchange(GET, SENT).client,
                           rig_tunnel("a.test:443").client};
    rig_stop();
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        hear_reset(clients[i]);
    rig_release_lookup();
}
