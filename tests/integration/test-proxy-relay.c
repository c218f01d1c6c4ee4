/* Granted and published loopback ports. */
#include "tests/integration/network/port.h"
#include "tests/integration/network/testbed.h"

/* The sandbox's end of a relay to the host's port 81. */
static int forward(void)
{
    int port = 0;
    ck_assert(proxy_forward(testbed.proxy, listen_loopback(&port), 81, &(struct error){0}));
    return port;
}

static int publish(int inside)
{
    const int outside = reserve_port();
    struct error err = {0};
    REQUIRE(proxy_publish(testbed.proxy, (struct publication){(uint16_t)outside, (uint16_t)inside},
                          &err),
            "%s", err.text);
    return outside;
}

/* A connection from the host to a published server. */
static struct ends visit(void)
{
    int inside = 0;
    const int listener = listen_loopback(&inside);
    const int client = testbed_connect(publish(inside));
    TESTBED_UNTIL(testbed.sockets_asked == 1);
    proxy_supply_socket(testbed.proxy, fd_socket(AF_INET, SOCK_STREAM));
    return (struct ends){client, testbed_accept(listener)};
}

TEST(a_granted_port_is_relayed_even_when_the_server_speaks_first)
{
    testbed_start(.upstream = "http://192.0.2.9:3128");
    const int client = testbed_connect(forward());
    const int server = testbed_accept(testbed.origin);
    say(server, "welcome");
    hear(client, "welcome");
    assert_joined((struct ends){client, server});
    ck_assert_str_eq(buf_text(&testbed.dialled), "127.0.0.1:81;");
}

TEST(a_server_on_ipv6_alone_is_found)
{
    testbed.refusing = "127.0.0.1:81";
    testbed_start(.allow = "");
    const int client = testbed_connect(forward());
    assert_joined((struct ends){client, testbed_accept(testbed.origin)});
    ck_assert_str_eq(buf_text(&testbed.dialled), "127.0.0.1:81;[::1]:81;");
}

TEST(what_a_command_sent_before_it_ended_is_delivered)
{
    testbed_start(.allow = "");
    const int client = testbed_connect(forward());
    ck_assert(fd_write_all(client, "last words", 10));
    close(client);
    testbed_stop();
    ck_assert_str_eq(hear_all(testbed_accept(testbed.origin)), "last words");
}

TEST(so_is_what_it_sent_into_a_tunnel)
{
    testbed_start(.allow = "a.test");
    const struct ends ends = testbed_tunnel("a.test:443");
    say(ends.client, "last words");
    close(ends.client);
    testbed_stop();
    ck_assert_str_eq(hear_all(ends.server), "last words");
}

TEST(a_published_server_s_last_answer_is_delivered)
{
    testbed_start(.separate_loopback = true);
    const struct ends ends = visit();
    assert_joined(ends);
    say(ends.server, "last words");
    close(ends.server);
    testbed_stop();
    ck_assert_str_eq(hear_all(ends.client), "last words");
    ck_assert_str_eq(buf_text(&testbed.dialled), "");
}

TEST(a_sandbox_that_supplies_no_socket_resets_the_visitor)
{
    testbed_start(.separate_loopback = true);
    const int client = testbed_connect(publish(reserve_port()));
    for (int asked = 1; asked <= 2; asked++) {
        TESTBED_UNTIL(testbed.sockets_asked == asked);
        proxy_supply_socket(testbed.proxy, -1);
    }
    hear_reset(client);
}

TEST(a_late_or_unasked_socket_is_closed)
{
    testbed.system.opening_ms = 20;
    testbed_start(.separate_loopback = true);
    hear_reset(testbed_connect(publish(reserve_port())));
    for (int i = 0; i < 2; i++) {
        int ends[2];
        ck_assert(fd_socketpair(ends));
        proxy_supply_socket(testbed.proxy, ends[0]);
        ck_assert_str_eq(hear_all(ends[1]), "");
    }
}

TEST(closing_does_not_wait_for_a_socket)
{
    testbed_start(.separate_loopback = true);
    const int client = testbed_connect(publish(reserve_port()));
    TESTBED_UNTIL(testbed.sockets_asked == 1);
    testbed_stop();
    hear_reset(client);
    ck_assert_int_eq(testbed.sockets_asked, 1);
}

TEST(a_shared_loopback_relays_only_to_another_port)
{
    testbed_start(.allow = "");
    int taken = 0;
    listen_loopback(&taken);
    struct error err;
    ck_assert(
        proxy_publish(testbed.proxy, (struct publication){(uint16_t)taken, (uint16_t)taken}, &err));
    ck_assert(!proxy_publish(testbed.proxy, (struct publication){(uint16_t)taken, 81}, &err));
    assert_contains(err.text, fmt("cannot publish on the host's port %d", taken));

    const int client = testbed_connect(publish(81));
    assert_joined((struct ends){client, testbed_accept(testbed.origin)});
    ck_assert_str_eq(buf_text(&testbed.dialled), "127.0.0.1:81;");
}
