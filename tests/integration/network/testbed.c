#include "tests/integration/network/testbed.h"

#include "daemon/loop/reaper.h"
#include "daemon/loop/worker.h"
#include "src/net/endpoint.h"

#include <errno.h>
#include <poll.h>
#include <uv.h>

struct testbed testbed;
static int origin_port, gate[2];

static void resolve(const char *name, struct answer *answer)
{
    testbed.lookups++;
    if (text_starts_with(name, "slow") && read(gate[0], &(char){0}, 1) != 1)
        abort();
    for (struct span rest = span_of(testbed.answer); rest.length > 0; answer->count++) {
        struct span word = span_cut(&rest, " ");
        answer->own[answer->count] = span_skip(&word, "!");
        if (!address_parse(word, &answer->addresses[answer->count]))
            abort();
    }
}

/* Like a connect that gets no answer, it never becomes writable. */
static int full_socket(void)
{
    int ends[2];
    ck_assert(fd_socketpair(ends) && fd_set_nonblocking(ends[0]));
    static const char block[4096];
    while (write(ends[0], block, sizeof(block)) > 0)
        continue;
    return ends[0];
}

static int dial(const struct address *address, uint16_t port)
{
    const struct endpoint endpoint = endpoint_from_address(address, port);
    char text[ENDPOINT_TEXT_SIZE];
    endpoint_format(&endpoint, text);
    buf_printf(&testbed.dialled, "%s;", text);
    if (strcmp(text, testbed.silent) == 0)
        return full_socket();
    if (strcmp(text, testbed.refusing) == 0) {
        errno = ECONNREFUSED;
        return -1;
    }
    return system_connect(fd_socket(AF_INET, SOCK_STREAM), &address_loopbacks[0],
                          (uint16_t)origin_port);
}

/* No timeout can pass unless the test shortens it. */
__attribute__((constructor)) static void set_defaults(void)
{
    const uint64_t never = 10 * PATIENCE_MS;
    testbed.system = (struct proxy_system){.resolve = resolve,
                                           .dial = dial,
                                           .connections_each = 64,
                                           .connections_overall = 64,
                                           .request_ms = never,
                                           .opening_ms = never,
                                           .stagger_ms = never,
                                           .idle_ms = never,
                                           .half_closed_ms = never,
                                           .linger_ms = never};
    testbed.answer = "192.0.2.1";
    testbed.refusing = testbed.silent = "";
}

static void on_denied(void *context, const char *target, const char *rule, const char *grant)
{
    (void)context;
    buf_printf(&testbed.denials, "%s %s %s;", target, rule, grant ? grant : "-");
}

static void on_need_socket(void *context, int family)
{
    (void)context, (void)family;
    testbed.sockets_asked++;
}

static void add_patterns(struct strv *list, const char *words)
{
    for (struct span rest = span_of(words ? words : ""); rest.length > 0;) {
        const struct span word = span_cut(&rest, " ");
        ck_assert(network_add_pattern(list, fmt("%.*s", (int)word.length, word.data),
                                      &(struct error){0}));
    }
}

bool testbed_try_start(struct testbed_options options, struct error *err)
{
    if (!origin_port) {
        signal(SIGPIPE, SIG_IGN);
        ck_assert(uv_default_loop() && fd_pipe(gate) && worker_start() && reaper_start(false));
        testbed.origin = listen_loopback(&origin_port);
    }
    CLEANUP(network_free) struct network network = {.mode = NETWORK_ALLOWLIST};
    add_patterns(&network.allow, options.allow);
    add_patterns(&network.deny, options.deny);
    if (options.rule)
        strv_add(&network.allow, options.rule);
    if (options.second_rule)
        strv_add(&network.allow, options.second_rule);
    const struct proxy_options given = {
        .program = fmt("%s/sbx-proxy", fx.build),
        .network = &network,
        .credential = options.credential,
        .upstream = options.upstream,
        .secrets = options.secrets,
        .tls = options.tls,
        .denied = on_denied,
        .need_socket = options.separate_loopback ? on_need_socket : NULL,
    };
    testbed.proxy = proxy_new_on(&testbed.system, &given, err);
    return testbed.proxy && proxy_serve(testbed.proxy, listen_loopback(&testbed.port), err);
}

void testbed_start_with(struct testbed_options options)
{
    struct error err = {0};
    REQUIRE(testbed_try_start(options, &err), "%s", err.text);
}

void testbed_close_proxy(void)
{
    proxy_close(testbed.proxy);
    testbed.proxy = NULL;
}

void testbed_stop(void)
{
    testbed_close_proxy();
    TESTBED_UNTIL(proxy_count() == 0);
}

void testbed_release_lookup(void)
{
    ck_assert(fd_write_all(gate[1], "x", 1));
}

bool testbed_turn(void)
{
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    return true;
}

static void await(int fd, short event)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    struct pollfd watched[] = {{.fd = fd, .events = event},
                               {.fd = uv_backend_fd(uv_default_loop()), .events = POLLIN}};
    while (!watched[0].revents) {
        REQUIRE(now_ms() < deadline, "gave up waiting for the proxy");
        testbed_turn();
        poll(watched, COUNT_OF(watched), uv_backend_timeout(uv_default_loop()) == 0 ? 0 : 5);
    }
}

int testbed_connect(int port)
{
    const int fd =
        system_connect(fd_socket(AF_INET, SOCK_STREAM), &address_loopbacks[0], (uint16_t)port);
    ck_assert(fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, PATIENCE_MS) == 1);
    return fd;
}

int testbed_accept(int listener)
{
    await(listener, POLLIN);
    const int fd = fd_accept(listener);
    ck_assert(fd >= 0 && fd_set_nonblocking(fd));
    return fd;
}

int testbed_ask(const char *text)
{
    const int client = testbed_connect(testbed.port);
    say(client, text);
    return client;
}

int testbed_ask_tunnel(const char *target)
{
    return testbed_ask(fmt("CONNECT %s HTTP/1.1\r\n\r\n", target));
}

struct ends testbed_tunnel(const char *target)
{
    const int client = testbed_ask_tunnel(target);
    hear(client, ESTABLISHED);
    return (struct ends){client, testbed_accept(testbed.origin)};
}

void say_bytes(int fd, struct span bytes)
{
    while (bytes.length > 0) {
        await(fd, POLLOUT);
        const ssize_t sent = write(fd, bytes.data, bytes.length);
        REQUIRE(sent > 0, "write: %s", strerror(errno));
        bytes = span_from(bytes, (size_t)sent);
    }
}

void say(int fd, const char *text)
{
    say_bytes(fd, span_of(text));
}

/* Reads until `got` has `max` bytes or the stream ends. Returns an errno, or 0. */
static int receive(int fd, struct buf *got, size_t max)
{
    while (got->length < max) {
        await(fd, POLLIN);
        const size_t size = min_size(max - got->length, 256 * KIB);
        const ssize_t length = read(fd, buf_reserve(got, size), size);
        buf_commit(got, length > 0 ? (size_t)length : 0);
        if (length <= 0)
            return length < 0 ? errno : 0;
    }
    return 0;
}

void hear_bytes(int fd, struct span bytes)
{
    AUTO_BUF struct buf got = {0};
    receive(fd, &got, bytes.length);
    REQUIRE(got.length == bytes.length && memcmp(buf_text(&got), bytes.data, got.length) == 0,
            "wanted %zu bytes:\n%.400s\ngot %zu:\n%.400s", bytes.length, bytes.data, got.length,
            buf_text(&got));
}

void hear(int fd, const char *text)
{
    hear_bytes(fd, span_of(text));
}

const char *hear_all(int fd)
{
    struct buf got = {0};
    ck_assert_int_eq(receive(fd, &got, SIZE_MAX), 0);
    return keep(buf_take(&got));
}

void hear_reset(int fd)
{
    AUTO_BUF struct buf got = {0};
    ck_assert_int_eq(receive(fd, &got, SIZE_MAX), ECONNRESET);
}

void hear_refusal(int fd, int status, const char *part)
{
    const char *response = hear_all(fd);
    assert_contains(response, fmt("HTTP/1.1 %d ", status));
    assert_contains(response, part);
    close(fd);
}

void assert_joined(struct ends ends)
{
    say(ends.client, "ping");
    hear(ends.server, "ping");
    say(ends.server, "pong");
    hear(ends.client, "pong");
}
