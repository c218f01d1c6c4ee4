/* What the proxy costs: one client against a loopback server, unconfined, through CONNECT, and
 * confined but ignoring the proxy. */
#include "tests/bench/race.h"

#include "src/os/fd.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char chunk[256 * KIB];

static struct sockaddr_in loopback(unsigned long port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* Each connection sends a size, and gets that many bytes. */
static noreturn void serve(int listener)
{
    for (;;) {
        AUTO_CLOSE int client = fd_accept(listener);
        size_t left = 0;
        if (recv(client, &left, sizeof(left), MSG_WAITALL) != sizeof(left))
            continue;
        while (left && fd_write_all(client, chunk, min_size(left, sizeof(chunk))))
            left -= min_size(left, sizeof(chunk));
    }
}

static void open_tunnel(int fd, unsigned long port)
{
    dprintf(fd, "CONNECT 127.0.0.1:%lu HTTP/1.1\r\nHost: 127.0.0.1:%lu\r\n\r\n", port, port);
    char reply[1024] = "";
    for (size_t length = 0; !strstr(reply, "\r\n\r\n");) {
        const ssize_t got = read(fd, reply + length, sizeof(reply) - 1 - length);
        if (got <= 0)
            break;
        length += (size_t)got;
    }
    if (!strstr(reply, " 200 "))
        fixture_fail("the proxy refused: %s", reply);
}

static unsigned long proxy_port(void)
{
    const char *url = getenv("HTTPS_PROXY");
    const char *colon = url ? strrchr(url, ':') : NULL;
    return colon ? strtoul(colon + 1, NULL, 10) : 0;
}

int bench_dial(unsigned long port)
{
    const unsigned long proxy = proxy_port();
    const struct sockaddr_in address = loopback(proxy ? proxy : port);
    const int fd = fd_socket(AF_INET, SOCK_STREAM);
    if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) != 0)
        fixture_fail("connect: %s", strerror(errno));
    if (proxy)
        open_tunnel(fd, port);
    return fd;
}

static double fetch(unsigned long port, size_t size)
{
    const double start = clock_ms();
    AUTO_CLOSE int fd = bench_dial(port);
    fd_write_all(fd, &size, sizeof(size));
    size_t total = 0;
    for (ssize_t got; (got = read(fd, chunk, sizeof(chunk))) > 0;)
        total += (size_t)got;
    if (total != size)
        fixture_fail("downloaded %zu bytes of %zu", total, size);
    return clock_ms() - start;
}

/* PORT SIZE COUNT: prints the median time of COUNT downloads. */
int bench_fetch(char **arguments)
{
    const unsigned long proxy = proxy_port();
    const size_t count = strtoul(arguments[2], NULL, 10);
    AUTO_FREE double *samples = calloc(count, sizeof(*samples));
    if (!samples)
        fixture_fail("out of memory");
    for (size_t i = 0; i < count; i++)
        samples[i] = fetch(strtoul(arguments[0], NULL, 10), strtoul(arguments[1], NULL, 10));
    printf("%f %s\n", percentile(samples, count, 50),
           proxy                   ? "proxied"
           : getenv("SBX_SANDBOX") ? "diverted"
                                   : "direct");
    return EXIT_SUCCESS;
}

double sample_fetch(const struct contender *self)
{
    int ends[2];
    if (!fd_pipe(ends))
        fixture_fail("cannot make a pipe");
    const pid_t pid = process_start(self->argv, self->cwd, ends[1]);
    close(ends[1]);
    process_finish(pid, self->name);
    AUTO_CLOSE int answer = ends[0];
    char text[64] = "";
    if (read(answer, text, sizeof(text) - 1) <= 0 || !strstr(text, self->name))
        fixture_fail("the %s client reported \"%s\"", self->name, text);
    return strtod(text, NULL);
}

pid_t bench_start_server(void (*run)(int listener), unsigned *port)
{
    struct sockaddr_in address = loopback(0);
    socklen_t length = sizeof(address);
    AUTO_CLOSE int listener = fd_socket(AF_INET, SOCK_STREAM);
    if (bind(listener, (struct sockaddr *)&address, length) != 0 || listen(listener, 64) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &length) != 0)
        fixture_fail("cannot listen: %s", strerror(errno));
    *port = ntohs(address.sin_port);
    const pid_t server = process_fork();
    if (server == 0)
        run(listener);
    return server;
}

enum { DIRECT, PROXIED, DIVERTED, WAYS };

/* Each run is `count` downloads of `size` bytes. */
static void race_fetches(const char *row, size_t size, const char *count,
                         struct contender field[WAYS])
{
    unsigned port;
    const pid_t server = bench_start_server(serve, &port);
    AUTO_FREE char *host = fixture_format("127.0.0.1:%u", port);
    AUTO_FREE char *bytes = fixture_format("%zu", size);
    const char *const *client = ARGV(fixture.sbxctl, "exec", "--allow-host", host, "--",
                                     fixture.self, "--fetch", strchr(host, ':') + 1, bytes, count);
    field[DIRECT] =
        (struct contender){"direct", sample_fetch, client + 5, .cwd = fixture.workspace};
    field[PROXIED] = (struct contender){"proxied", sample_fetch, client, .cwd = fixture.workspace};
    field[DIVERTED] = (struct contender){"diverted", sample_fetch,
                                         ARGV(fixture.sbxctl, "exec", "--allow-host", host, "--",
                                              "env", "-u", "HTTPS_PROXY", fixture.self, "--fetch",
                                              strchr(host, ':') + 1, bytes, count),
                                         .cwd = fixture.workspace};
    race_run(row, field, WAYS, fixture_scale(7, 3), 50);
    kill(server, SIGTERM);
    waitpid(server, NULL, 0);
}

void bench_connect(void)
{
    struct contender field[WAYS];
    race_fetches("connect", 1, "200", field);
    const double added = field[PROXIED].median - field[DIRECT].median;
    AUTO_FREE char *delay = fixture_format("%.2f ms", added);
    report_target("Time that the proxy adds to a connection", delay, "< 1 ms", added < 1);
    const double diverted = field[DIVERTED].median - field[DIRECT].median;
    AUTO_FREE char *longer = fixture_format("%.2f ms", diverted);
    report_target("Time added to a connection that ignores the proxy", longer, "< 1 ms",
                  diverted < 1);
}

void bench_download(void)
{
    struct contender field[WAYS];
    race_fetches("download, 1 MiB", MIB, "1", field);
    const long before = process_figure(fixture.daemon, "VmHWM");
    race_fetches(fixture.quick ? "download, 128 MiB" : "download, 1 GiB",
                 fixture_scale(GIB, 128 * MIB), "1", field);
    race_compare("Download rate through the proxy ÷ direct", &field[DIRECT], &field[PROXIED],
                 BOUND_AT_LEAST, 0.6);
    race_compare("Download rate ignoring the proxy ÷ through it", &field[PROXIED], &field[DIVERTED],
                 BOUND_AT_LEAST, 1);
    const long growth = process_figure(fixture.daemon, "VmHWM") - before;
    AUTO_FREE char *grown = fixture_format("%ld KiB", growth);
    report_target("The daemon's peak memory then, less that for 1 MiB", grown, "< 2 MiB",
                  growth < 2048);
}
