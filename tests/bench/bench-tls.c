/* What terminating TLS costs: one HTTPS client, unconfined and with a secret, against a loopback
 * server whose certificate `run` has added to the system's roots. */
#include "tests/bench/race.h"

#include "src/os/fd.h"

#include <fcntl.h>
#include <glob.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECRET "BENCH_TOKEN"

/* Random, as an archive is. */
static char chunk[256 * KIB];

/* The most memory, in KiB, that the server has seen an sbx-proxy reach. Shared with it. */
static long *proxy_peak;

/* The server looks, since a proxy may not outlast its download. */
static void note_proxy_peak(void)
{
    glob_t found = {0};
    glob("/proc/[0-9]*/comm", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const pid_t pid = (pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        AUTO_CLOSE int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        char name[32] = "";
        if (read(fd, name, sizeof(name) - 1) > 0 && strcmp(name, "sbx-proxy\n") == 0 &&
            process_figure(pid, "PPid") == fixture.daemon &&
            process_figure(pid, "VmHWM") > *proxy_peak)
            *proxy_peak = process_figure(pid, "VmHWM");
    }
    globfree(&found);
}

static SSL *new_session(SSL_CTX *context, int fd)
{
    SSL *ssl = SSL_new(context);
    if (!ssl || !SSL_set_fd(ssl, fd))
        fixture_fail("out of memory");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return ssl;
}

/* GET /SIZE gets that many bytes. */
static noreturn void serve(int listener)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_file(context, "server.pem", SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, "server.key", SSL_FILETYPE_PEM) != 1 ||
        RAND_bytes((unsigned char *)chunk, sizeof(chunk)) != 1)
        fixture_fail("cannot load the server's certificate");
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        AUTO_CLOSE int client = fd_accept(listener);
        SSL *ssl = new_session(context, client);
        char head[1024] = "";
        if (SSL_accept(ssl) == 1 && SSL_read(ssl, head, sizeof(head) - 1) > 0) {
            size_t left = strtoul(head + strlen("GET /"), NULL, 10);
            SSL_write(ssl, head,
                      snprintf(head, sizeof(head), "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n",
                               left));
            for (; left > 0; left -= min_size(left, sizeof(chunk))) {
                if (proxy_peak && left <= sizeof(chunk))
                    note_proxy_peak();
                SSL_write(ssl, chunk, (int)min_size(left, sizeof(chunk)));
            }
        }
        SSL_free(ssl);
    }
}

/* PORT SIZE: prints the time of one download, which leaves out loading the client's roots. */
int bench_fetch_tls(char **arguments)
{
    const unsigned long port = strtoul(arguments[0], NULL, 10);
    const size_t size = strtoul(arguments[1], NULL, 10);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context || !SSL_CTX_set_default_verify_file(context))
        fixture_fail("cannot load the roots");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);

    const double start = clock_ms();
    AUTO_CLOSE int fd = bench_dial(port);
    SSL *ssl = new_session(context, fd);
    const int length =
        snprintf(chunk, sizeof(chunk),
                 "GET /%zu HTTP/1.1\r\nHost: 127.0.0.1:%lu\r\nAuthorization: Bearer %s\r\n\r\n",
                 size, port, getenv(SECRET));
    int got = 0;
    const char *body = NULL;
    if (SSL_connect(ssl) != 1 || SSL_write(ssl, chunk, length) <= 0 ||
        (got = SSL_read(ssl, chunk, sizeof(chunk))) <= 0 ||
        !(body = memmem(chunk, (size_t)got, "\r\n\r\n", 4)) || !strstr(chunk, " 200 OK"))
        fixture_fail("the request failed: %.200s", got > 0 ? chunk : "no answer");
    for (size_t total = (size_t)(chunk + got - body) - 4; total < size; total += (size_t)got)
        if ((got = SSL_read(ssl, chunk, sizeof(chunk))) <= 0)
            fixture_fail("downloaded %zu bytes of %zu", total, size);
    printf("%f %s\n", clock_ms() - start, getenv("HTTPS_PROXY") ? "proxied" : "direct");
    SSL_free(ssl);
    SSL_CTX_free(context);
    return EXIT_SUCCESS;
}

/* A new value needs a new proxy, so every handshake is its first. */
static double sample_afresh(const struct contender *self)
{
    static unsigned count;
    AUTO_FREE char *value = fixture_format("a-token-of-the-usual-length-%012u", count++);
    setenv(SECRET, value, 1);
    return sample_fetch(self);
}

enum { DIRECT, PROXIED, WAYS };

static void race_fetches(const char *row, size_t size, size_t rounds, struct contender field[WAYS])
{
    unsigned port;
    const pid_t server = bench_start_server(serve, &port);
    AUTO_FREE char *secret = fixture_format(SECRET "@127.0.0.1:%u", port);
    AUTO_FREE char *bytes = fixture_format("%zu", size);
    const char *const *client = ARGV(fixture.sbxctl, "exec", "--secret", secret, "--", fixture.self,
                                     "--fetch-tls", strchr(secret, ':') + 1, bytes);
    field[DIRECT] =
        (struct contender){"direct", sample_afresh, client + 5, .cwd = fixture.workspace};
    field[PROXIED] = (struct contender){"proxied", sample_afresh, client, .cwd = fixture.workspace};
    race_run(row, field, WAYS, rounds, 50);
    kill(server, SIGTERM);
    waitpid(server, NULL, 0);
}

void bench_handshake(void)
{
    struct contender field[WAYS];
    race_fetches("first HTTPS request", 1, fixture_scale(31, 7), field);
    const double added = field[PROXIED].median - field[DIRECT].median;
    AUTO_FREE char *delay = fixture_format("%.1f ms", added);
    report_target("Time that terminating TLS adds to a sandbox's first request", delay, "< 10 ms",
                  added < 10);
}

void bench_tls(void)
{
    struct contender field[WAYS];
    proxy_peak =
        mmap(NULL, sizeof(*proxy_peak), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (proxy_peak == MAP_FAILED)
        fixture_fail("out of memory");
    race_fetches("HTTPS, 1 MiB", MIB, 1, field);
    const long before = *proxy_peak;
    if (before == 0)
        fixture_fail("found no sbx-proxy to measure");
    race_fetches(fixture.quick ? "HTTPS, 128 MiB" : "HTTPS, 1 GiB", fixture_scale(GIB, 128 * MIB),
                 fixture_scale(7, 3), field);
    race_compare("Download rate with TLS terminated ÷ direct", &field[DIRECT], &field[PROXIED],
                 BOUND_AT_LEAST, 0.5);
    const long growth = *proxy_peak - before;
    AUTO_FREE char *grown = fixture_format("%ld KiB", growth);
    report_target("The proxy's peak memory then, less that for 1 MiB", grown, "< 2 MiB",
                  growth < 2048);
    munmap(proxy_peak, sizeof(*proxy_peak));
    proxy_peak = NULL;
}
