/* Granted and published loopback ports. */
#include "tests/integration/network/port.h"
#include "tests/integration/network/rig.h"

/* The sandbox's end of a relay to the host's port 81. */
static int forward(void)
{
    int port = 0;
    ck_assert(proxy_forward(rig.proxy, listen_loopback(&port), 81, &(struct error){0}));
    return port;
}

static int publish(int inside)
{
    const int outside = reserve_port();
    struct error err = {0};
    REQUIRE(
        proxy_publish(rig.proxy, (struct publication){(uint16_t)outside, (uint16_t)inside}, &err),
        "%s", err.text);
    return outside;
}

/* A connection from the host to a published server. */
static struct ends visit(void)
{
    int inside = 0;
    const int listener = listen_loopback(&inside);
    const int client = rig_connect(publish(inside));
    RIG_UNTIL(rig.sockets_asked == 1);
    proxy_supply_socket(rig.proxy, fd_socket(AF_INET, SOCK_STREAM));
    return (struct ends){client, rig_accept(listener)};
}

TEST(a_granted_port_is_relayed_even_when_the_server_speaks_first)
{
    rig_start(.upstream = "http://192.0.2.9:3128");
    const int client = rig_connect(forward());
    const int server = rig_accept(rig.origin);
    say(server, "welcome");
    hear(client, "welcome");
    assert_joined((struct ends){client, server});
    ck_assert_str_eq(buf_text(&rig.dialled), "127.0.0.1:81;");
}

TEST(a_server_on_ipv6_alone_is_found)
{
    rig.refusing = "127.0.0.1:81";
    rig_start(.allow = "");
    const int client = rig_connect(forward());
    assert_joined((struct ends){client, rig_accept(rig.origin)});
    ck_assert_str_eq(buf_text(&rig.dialled), "127.0.0.1:81;[::1]:81;");
}

TEST(what_a_command_sent_before_it_ended_is_delivered)
{
    rig_start(.allow = "");
    const int client = rig_connect(forward());
    ck_assert(fd_write_all(client, "last words", 10));
    close(client);
    rig_stop();
    ck_assert_str_eq(hear_all(rig_accept(rig.origin)), "last words");
}

TEST(so_is_what_it_sent_into_a_tunnel)
{
    rig_start(.allow = "a.test");
    const struct ends ends = rig_tunnel("a.test:443");
    say(ends.client, "last words");
    close(ends.client);
    rig_stop();
    ck_assert_str_eq(hear_all(ends.server), "last words");
}

TEST(a_published_server_s_last_answer_is_delivered)
{
    rig_start(.separate_loopback = true);
    const struct ends ends = visit();
    assert_joined(ends);
    say(ends.server, "last words");
    close(ends.server);
    rig_stop();
    ck_assert_str_eq(hear_all(ends.client), "last words");
    ck_assert_str_eq(buf_text(&rig.dialled), "");
}

TEST(a_sandbox_that_supplies_no_socket_resets_the_visitor)
{
    rig_start(.separate_loopback = true);
    const int client = rig_connect(publish(reserve_port()));
    for (int asked = 1; asked <= 2; asked++) {
        RIG_UNTIL(rig.sockets_asked == asked);
        proxy_supply_socket(rig.proxy, -1);
    }
    hear_reset(client);
}

TEST(a_late_or_unasked_socket_is_closed)
{
    rig.system.opening_ms = 20;
    rig_start(.separate_loopback = true);
    hear_reset(rig_connect(publish(reserve_port())));
    for (int i = 0; i < 2; i++) {
        int ends[2];
        ck_assert(fd_socketpair(ends));
        proxy_supply_socket(rig.proxy, ends[0]);
        ck_assert_str_eq(hear_all(ends[1]), "");
    }
}

TEST(closing_does_not_wait_for_a_socket)
{
    rig_start(.separate_loopback = true);
    const int client = rig_connect(publish(reserve_port()));
    RIG_UNTIL(rig.sockets_asked == 1);
    rig_stop();
    hear_reset(client);
    ck_assert_int_eq(rig.sockets_asked, 1);
}

TEST(a_shared_loopback_relays_only_to_another_port)
{
    rig_start(.allow = "");
    int taken = 0;
    listen_loopback(&taken);
    struct error err;
    ck_assert(
        proxy_publish(rig.proxy, (struct publication){(uint16_t)taken, (uint16_t)taken}, &err));
    ck_assert(!proxy_publish(rig.proxy, (struct publication){(uint16_t)taken, 81}, &err));
    assert_contains(err.text, fmt("cannot publish on the host's port %d", taken));

    const int client = rig_connect(publish(81));
    assert_joined((struct ends){client, rig_accept(rig.origin)});
    ck_assert_str_eq(buf_text(&rig.dialled), "127.0.0.1:81;");
}
