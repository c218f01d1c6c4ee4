/* sbx-proxy: speaks HTTP, SOCKS5 and TLS for one sandbox, and relays its connections. It confines
 * itself before it reads anything else, and exits when the daemon's socket closes. */
#include "daemon/proxy/client.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct proxy the_proxy;
static struct buf settings;

/* Skips exit handlers, which would only be refused their system calls. */
_Noreturn static void quit(int status)
{
    _exit(status);
}

void proxy_send(struct proxy *proxy, enum proxy_message type, uint32_t client, const void *payload,
                size_t length)
{
    control_socket_send(&proxy->daemon, type, client, payload, length, NULL, 0);
}

void proxy_report_denial(struct proxy *proxy, const char *target, const char *rule,
                         const char *grant)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%.2000s%c%s%c%s%c", target, 0, rule, 0,
               grant && strlen(grant) <= 2000 ? grant : "", 0);
    if (!text.failed)
        proxy_send(proxy, PROXY_DENIED, 0, text.data, text.length);
}

static void quit_if_drained(const struct proxy *proxy)
{
    if (proxy->state != PROXY_SERVING && list_empty(&proxy->clients))
        quit(EXIT_SUCCESS);
}

void proxy_forget_client(struct proxy *proxy, uint32_t client)
{
    proxy_send(proxy, PROXY_ENDED, client, NULL, 0);
    quit_if_drained(proxy);
}

static void enter(struct proxy *proxy, enum proxy_state state)
{
    proxy->state = state;
    LIST_EACH (client, &proxy->clients, struct proxy_client, link)
        proxy_client_review(client);
    quit_if_drained(proxy);
}

static void on_drain_timeout(void *proxy)
{
    enter(proxy, PROXY_STOPPED);
}

static void drain(struct proxy *proxy)
{
    struct timer *timer = timer_new(on_drain_timeout, proxy);
    if (timer)
        timer_set(timer, proxy->system.linger_ms);
    enter(proxy, timer ? PROXY_DRAINING : PROXY_STOPPED);
}

static void answer(struct proxy *proxy, struct report *report)
{
    LIST_EACH (client, &proxy->clients, struct proxy_client, link) {
        if (client->number == report->header.command) {
            route_answer(&client->route, report);
            return;
        }
    }
}

static void on_message(struct control_socket *daemon, struct report *report)
{
    struct proxy *proxy = CONTAINER_OF(daemon, struct proxy, daemon);
    struct proxy_accepted accepted;
    if (!report) {
        enter(proxy, PROXY_STOPPED);
        quit(EXIT_SUCCESS);
    }
    const uint32_t type = report->header.type;
    if (type == PROXY_SETTINGS_PART) {
        buf_append(&settings, report->payload, report->header.length);
    } else if (type == PROXY_SETTINGS_END && proxy_read_settings(proxy, &settings)) {
        buf_free(&settings);
    } else if (type == PROXY_CLIENT && report->fd_count == 1 &&
               report_read(report, &accepted, sizeof(accepted))) {
        proxy_client_start(proxy, report->header.command, fd_take(&report->fds[0]),
                           (enum listener_kind)accepted.listener_kind, (uint16_t)accepted.port);
    } else if (type == PROXY_OPENED || type == PROXY_FAILED) {
        answer(proxy, report);
    } else if (type == PROXY_DRAIN) {
        drain(proxy);
    } else {
        quit(EXIT_FAILURE);
    }
}

/* This comes before libuv's start, which could set up an io_uring that no filter sees into. */
static bool confine(void)
{
    static _Alignas(uint64_t) char filter[CONTROL_REPORT_MAX];
    struct control_header header;
    return recv(CONTROL_FD, &header, sizeof(header), MSG_WAITALL) == sizeof(header) &&
           header.type == PROXY_CONFINE && header.command == PROXY_VERSION &&
           header.length <= sizeof(filter) &&
           (header.length == 0 ||
            recv(CONTROL_FD, filter, header.length, MSG_WAITALL) == (ssize_t)header.length) &&
           proxy_confine(filter, header.length);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    json_object_seed(0);
    if (!confine()) {
        fputs("sbx-proxy is started by sbxd, and must be of the same version\n", stderr);
        quit(2);
    }
    the_proxy.daemon.receive = on_message;
    if (uv_default_loop() && control_socket_open(&the_proxy.daemon, CONTROL_FD))
        uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    quit(EXIT_FAILURE);
}
