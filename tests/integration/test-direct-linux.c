/* Clients that know nothing of proxies. Each test has a network of its own, with a stub resolver
 * and a server that speaks first, both on its loopback device. */
#include "src/net/dns.h"
#include "tests/integration/network/mock.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#define SERVER "192.0.2.7"
#define TALK "hello\necho\n"

static struct sockaddr_in address_of(const char *host, uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {inet_addr(host)}, {0}};
}

static int bound(int type, const char *host, uint16_t port)
{
    const struct sockaddr_in at = address_of(host, port);
    const int fd = fd_socket(AF_INET, type);
    ck_assert(bind(fd, (const struct sockaddr *)&at, sizeof(at)) == 0);
    return fd;
}

/* Gives every name the server's address, but for one, and notes it in ../outside/asked. */
static void run_resolver(int fd)
{
    const int log = open("../outside/asked", O_WRONLY | O_APPEND);
    for (;;) {
        char query[DNS_MESSAGE_MAX], answer[DNS_MESSAGE_MAX];
        struct sockaddr_in from;
        struct dns_question question;
        struct address address;
        const ssize_t size = recvfrom(fd, query, sizeof(query), 0, (struct sockaddr *)&from,
                                      &(socklen_t){sizeof(from)});
        if (size < 0 || !dns_parse_query((struct span){query, (size_t)size}, &question))
            continue;
        dprintf(log, "%s\n", question.name.host);
        const bool inward = strcmp(question.name.host, "inward.test") == 0;
        address_parse(span_of(inward ? "127.0.0.1" : SERVER), &address);
        sendto(fd, answer, dns_write_answer(&question, DNS_FOUND, &address, answer), 0,
               (struct sockaddr *)&from, sizeof(from));
    }
}

static void run_server(int listener)
{
    for (;;) {
        AUTO_CLOSE int fd = accept(listener, NULL, NULL);
        char text[64];
        send(fd, "hello\n", 6, MSG_NOSIGNAL);
        for (ssize_t got; (got = read(fd, text, sizeof(text))) > 0;)
            send(fd, text, (size_t)got, MSG_NOSIGNAL);
    }
}

static void replace_setting(const char *name, const char *text)
{
    const char *path = fmt("%s/%s", fx.outside, name);
    write_file(path, text);
    ck_assert(mount(path, fmt("/etc/%s", name), NULL, MS_BIND, NULL) == 0);
}

static void write_map(const char *name, const char *text)
{
    AUTO_CLOSE int fd = open(fmt("/proc/self/%s", name), O_WRONLY | O_CLOEXEC);
    ck_assert(fd_write_all(fd, text, strlen(text)));
}

static bool enter_own_network(void)
{
    const uid_t user = geteuid();
    const gid_t group = getegid();
    if (unshare(CLONE_NEWNS | CLONE_NEWNET | (user ? CLONE_NEWUSER : 0)) != 0)
        return false;
    if (user) {
        write_map("setgroups", "deny");
        write_map("uid_map", fmt("%u %u 1", user, user));
        write_map("gid_map", fmt("%u %u 1", group, group));
    }
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return false;

    /* That makes all of 192.0.2/24 local, while only this one is the machine's own address. */
    const struct sockaddr_in own = address_of("192.0.2.1", 0);
    struct ifreq up = {.ifr_name = "lo", .ifr_flags = IFF_UP}, alias = {.ifr_name = "lo:1"};
    memcpy(&alias.ifr_addr, &own, sizeof(own));
    const int resolver = bound(SOCK_DGRAM, "0.0.0.0", DNS_PORT);
    ck_assert(ioctl(resolver, SIOCSIFFLAGS, &up) == 0 && ioctl(resolver, SIOCSIFADDR, &alias) == 0);
    const int listener = bound(SOCK_STREAM, "0.0.0.0", 22);
    ck_assert(listen(listener, 8) == 0);

    replace_setting("resolv.conf", "search corp.test\nnameserver 192.0.2.1\n");
    replace_setting("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    replace_setting("hosts", "127.0.0.1 localhost\n" SERVER " listed.test\n");
    write_file("../outside/asked", "");
    if (fork() == 0)
        run_resolver(resolver);
    if (fork() == 0)
        run_server(listener);
    return true;
}

#define OWN_NETWORK() SKIP_UNLESS(enter_own_network(), "needs a network namespace")

static const char *dialler(const char *way, const char *host, int port)
{
    return fmt("python3 -IS %s/tests/integration/network/direct-client.py %s %s %d", fx.source, way,
               host, port);
}

static struct run with_grants(const char *command, const char *patterns)
{
    return run_with(READ_ONLY, command, fmt("{'network':{'allow':[%s]}}", patterns));
}

static const struct {
    const char *way, *host, *grant;
} reached[] = {
    {"blocking", "a.test", "'a.test'"},          {"non-blocking", "A.Test.", "'a.test:22'"},
    {"blocking", "127.0.0.1", "'127.0.0.1:22'"}, {"twice", "127.0.0.1", "'127.0.0.1:22'"},
    {"twice", "x.a.test", "'*.a.test:22'"},      {"mapped", "a.test", "'a.test'"},
    {"signals", "a.test", "'a.test'"},           {"sendto", "a.test", "'a.test'"},
    {"tcp-dns", "a.test", "'a.test'"},           {"blocking", "listed.test", "'listed.test'"},
    {"blocking", SERVER, "'" SERVER ":22'"},     {"mapped", SERVER, "'" SERVER "'"},
};

TEST_EACH(a_granted_host_is_reached, reached)
{
    OWN_NETWORK();
    const struct run ended =
        with_grants(dialler(reached[_i].way, reached[_i].host, 22), reached[_i].grant);
    assert_prints(ended, TALK);
    assert_lacks(dump(at(ended.result, "denials")), "network");
}
END_TEST

static const char *const resolvers[] = {"blocking", "sendto", "tcp-dns"};

TEST_LOOP(another_name_is_reported_and_never_asked_for, 2 * COUNT_OF(resolvers))
{
    OWN_NETWORK();
    const char *command = dialler(resolvers[_i / 2], "b.test", 22);
    const struct run ended = _i % 2 ? with_grants(command, "'a.test'") : run(READ_ONLY, command);
    assert_contains(ended.err, "no such name");
    assert_has_item(
        at(ended.result, "denials"),
        "{'rule':'name_lookup','name':'b.test','grant':{'network':{'allow':['b.test']}}}");
    ck_assert_str_eq(sh("cat ../outside/asked"), "");
    assert_prints(unconfined(dialler("blocking", "b.test", 22)), TALK);
    assert_contains(sh("cat ../outside/asked"), "b.test");
}
END_TEST

static const struct {
    const char *way, *host, *network, *error, *denial;
} refused[] = {
    {"blocking", "a.test", "{'allow':['a.test:80']}", "ENETUNREACH",
     "{'target':'a.test:22','rule':'allowlist','grant':{'network':{'allow':['a.test:22']}}}"},
    {"non-blocking", SERVER, "{'allow':['a.test']}", "ENETUNREACH",
     "{'target':'" SERVER ":22','rule':'allowlist'}"},
    {"blocking", "inward.test", "{'allow':['*.test']}", "ENETUNREACH",
     "{'target':'inward.test:22','rule':'loopback_address'}"},
    {"blocking", "a.test", "{'allow':['*.test'],'deny':['a.test']}", "no such name",
     "{'target':'a.test','rule':'denylist','grant':null}"},
    {"blocking", "a.test", "{'allow':['a.test'],'deny':['" SERVER "']}", "ENETUNREACH",
     "{'target':'a.test:22','rule':'denylist'}"},
    {"blocking", SERVER, "'none'", "ENETUNREACH",
     "{'rule':'no_network','grant':{'network':{'allow':['" SERVER ":22']}}}"},
};

TEST_EACH(the_rules_are_the_proxys, refused)
{
    OWN_NETWORK();
    const char *command = dialler(refused[_i].way, refused[_i].host, 22);
    const struct run ended =
        assert_denied_with(READ_ONLY, command, fmt("{'network':%s}", refused[_i].network));
    assert_contains(ended.err, refused[_i].error);
    assert_has_item(at(ended.result, "denials"), "%s", tighten(refused[_i].denial));
}
END_TEST

TEST(a_closed_port_is_a_failure_and_no_denial)
{
    OWN_NETWORK();
    const struct run ended = with_grants(dialler("blocking", "a.test", 23), "'a.test'");
    assert_contains(ended.err, "ECONNREFUSED");
    assert_lacks(dump(at(ended.result, "denials")), "network");
    assert_contains(with_grants(dialler("non-blocking", "a.test", 23), "'a.test'").err,
                    "ECONNRESET");
}
END_TEST

static const char *const settings[][2] = {
    {"resolv.conf", ""},
    {"nsswitch.conf", "passwd: files\nhosts: files\n"},
    {"nsswitch.conf", "passwd: files\nhosts: files [NOTFOUND=return] resolve dns\r\n"},
};

TEST_EACH(the_hosts_resolver_settings_do_not_matter, settings)
{
    OWN_NETWORK();
    write_file(fmt("../outside/%s", settings[_i][0]), settings[_i][1]);
    assert_prints(with_grants(dialler("blocking", "listed.test", 22), "'listed.test'"), TALK);
}
END_TEST

TEST(generations_share_their_names)
{
    OWN_NETWORK();
    struct client *owner = client_open();
    const char *id = client_sandbox(owner, WORKSPACE_WRITE, NULL);
    assert_contains(client_run_in(owner, id, dialler("blocking", "a.test", 22)).err,
                    "no such name");
    assert_ok(sbxctl("allow", "--allow-host", "a.test"));
    assert_ok(client_run_in(owner, id, "getent hosts a.test | cut -d' ' -f1 > /tmp/kept"));
    assert_ok(sbxctl("allow", "--allow-host", "b.test"));
    assert_prints(client_run_in(owner, id, dialler("sendto", "b.test", 22)), TALK);
    assert_prints(client_run_in(owner, id, dialler("blocking", "$(cat /tmp/kept)", 22)), TALK);
}
END_TEST

TEST_LOOP(request_rules_hold, 2)
{
    const struct mock mock = _i ? mock_https() : mock_http();
    if (_i)
        sh("cp ca.pem ..");
    daemon_start(.env = _i ? ARGS(fmt("SSL_CERT_FILE=%s/ca.pem", fx.root)) : NULL);
    write_file("../outside/other", "other\n");
    const char *grant = fmt("{'network':{'allow':['GET 127.0.0.1:%d/hello']}}", mock.port);
    const char *get = fmt("curl -fsS --noproxy '*' %s", mock.url);
    assert_prints(run_with(READ_ONLY, fmt("%s/hello", get), grant), "hello\n");
    assert_has_item(at(run_with(READ_ONLY, fmt("%s/other", get), grant).result, "denials"),
                    "{'rule':'request_rule'}");
    assert_prints(unconfined(fmt("%s/other %s", get, _i ? "--cacert ca.pem" : "")), "other\n");
}
END_TEST
