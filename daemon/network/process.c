/* Starts sbx-proxy, and answers it. Any message that is out of place ends it. */
#include "daemon/network/opening.h"

#include "src/enforce/kernel.h"
#include "src/os/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#define UNREAD_MAX (16 * MIB)
#define EXIT_WAIT_MS 1000 /* after its time to drain */

/* The denials that only sbx-proxy can see. */
static const char *const its_rules[] = {"denylist", "malformed_host", "request_rule",
                                        "server_certificate", "tls_handshake"};

struct client {
    struct link link;
    struct proxy_monitor *proxy;
    uint32_t number;
    enum listener_kind listener_kind;
    uint16_t port;
    bool over_limit;         /* accepted only to be told that there are too many connections */
    struct opening *opening; /* while sbx-proxy waits for one */
};

static void end_opening(struct client *client)
{
    if (client->opening)
        opening_end(client->opening);
    free(client->opening);
    client->opening = NULL;
}

static void free_client(struct client *client)
{
    list_remove(&client->link);
    end_opening(client);
    monitor_remove_client(client->proxy, client->over_limit);
    free(client);
}

static void on_exited(struct child *child)
{
    struct proxy_monitor *proxy = CONTAINER_OF(child, struct proxy_monitor, process.child);
    proxy->process.phase = PROCESS_ENDED;
    timer_close(&proxy->process.drain_timeout);
    monitor_release(proxy);
}

static void end_process(void *context)
{
    struct proxy_monitor *proxy = context;
    struct proxy_process *process = &proxy->process;
    control_socket_close(&process->control);
    LIST_EACH (client, &process->clients, struct client, link)
        free_client(client);
    if (process->phase != PROCESS_RUNNING)
        return;
    process->phase = PROCESS_ENDING;
    monitor_report_loss(proxy);
    if (process->child.pid <= 0) {
        on_exited(&process->child);
        return;
    }
    kill(process->child.pid, SIGKILL);
    reaper_await(&process->child);
}

static void advance(void *context)
{
    struct client *client = context;
    struct proxy_process *process = &client->proxy->process;
    struct opening *opening = client->opening;
    const enum progress progress = opening_step(opening);
    if (progress == PROGRESS_WAITING)
        return;
    if (progress == PROGRESS_DONE)
        control_socket_send(&process->control, PROXY_OPENED, client->number, opening->via,
                            opening->via ? sizeof(*opening->via) : 0, &opening->fd, 1);
    else
        control_socket_send(&process->control, PROXY_FAILED, client->number, &opening->failure,
                            sizeof(opening->failure), NULL, 0);
    end_opening(client);
}

static bool open_for(struct client *client, const struct report *report)
{
    struct proxy_monitor *proxy = client->proxy;
    struct proxy_wish wish;
    struct endpoint target = {.host = "localhost", .port = client->port};
    if (client->opening || !report_read(report, &wish, sizeof(wish)) ||
        (client->listener_kind == LISTEN_PROXY &&
         endpoint_parse((struct span){wish.target, strnlen(wish.target, sizeof(wish.target))},
                        &target)) ||
        !(client->opening = malloc(sizeof(*client->opening))))
        return false;
    *client->opening = (struct opening){.proxy = proxy,
                                        .waker = {advance, client},
                                        .listener_kind = client->listener_kind,
                                        .target = target,
                                        .plain = wish.plain,
                                        .over_limit = client->over_limit};
    advance(client);
    return true;
}

static bool take_denial(struct proxy_monitor *proxy, struct report *report)
{
    const char *texts[3] = {report->payload};
    size_t count = 0;
    for (size_t i = 0; i < report->header.length && count < COUNT_OF(texts); i++) {
        char *byte = &report->payload[i];
        if (*byte != '\0' && (*byte < ' ' || *byte > '~'))
            *byte = '?';
        else if (*byte == '\0' && ++count < COUNT_OF(texts))
            texts[count] = byte + 1;
    }
    for (size_t i = 0; count == COUNT_OF(texts) && i < COUNT_OF(its_rules); i++) {
        if (strcmp(texts[1], its_rules[i]) != 0)
            continue;
        AUTO_STRV struct strv grant = {0};
        struct error ignored;
        network_add_pattern(&grant, texts[2], &ignored);
        monitor_report_denial(proxy, texts[0], its_rules[i], grant.count ? grant.items[0] : NULL);
        return true;
    }
    return false;
}

static bool take_message(struct proxy_monitor *proxy, struct report *report)
{
    const uint32_t type = report->header.type;
    if (type == PROXY_DENIED)
        return take_denial(proxy, report);
    LIST_EACH (client, &proxy->process.clients, struct client, link) {
        if (client->number != report->header.command)
            continue;
        if (type == PROXY_EXPIRE && client->opening) {
            opening_expire(client->opening);
            advance(client);
        } else if (type == PROXY_ENDED) {
            free_client(client);
        } else if (type == PROXY_OPEN) {
            return open_for(client, report);
        }
        return type == PROXY_EXPIRE || type == PROXY_ENDED;
    }
    return false;
}

/* One that goes on talking without reading would use up the daemon's descriptors or memory. */
static bool is_far_behind(const struct proxy_monitor *proxy)
{
    const struct outbox *outbox = &proxy->process.control.outbox;
    return outbox->queued_count > 2 * proxy->system.connections_each + OVER_LIMIT_MAX ||
           outbox_size(outbox) > UNREAD_MAX;
}

static void on_message(struct control_socket *control, struct report *report)
{
    struct proxy_monitor *proxy = CONTAINER_OF(control, struct proxy_monitor, process.control);
    if (!report || is_far_behind(proxy) || !take_message(proxy, report))
        end_process(proxy);
}

/* It gets no descriptor of the daemon's log, in which it could forge lines. */
static void spawn(struct work *work)
{
    struct proxy_monitor *proxy = CONTAINER_OF(work, struct proxy_monitor, process.work);
    AUTO_CLOSE int its_end = proxy->process.its_end;
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    proxy->process.child.pid =
        null < 0 ? -1 : spawn_supervisor((char *const[]){proxy->program, NULL}, its_end, null, -1);
}

static void on_spawned(struct work *work)
{
    struct proxy_monitor *proxy = CONTAINER_OF(work, struct proxy_monitor, process.work);
    proxy->process.phase = PROCESS_RUNNING;
    if (!proxy->process.control.poller)
        end_process(proxy);
}

void process_start(struct proxy_monitor *proxy)
{
    static struct buf filter;
    struct proxy_process *process = &proxy->process;
    struct error err;
    int ends[2];
    if (process->phase != PROCESS_UNSTARTED ||
        (filter.length == 0 && !kernel_proxy_filter(&filter, &err)) || !fd_socketpair(ends))
        return;
    process->control.receive = on_message;
    if (!control_socket_open(&process->control, ends[0])) {
        fd_close(&ends[1]);
        return;
    }
    proxy->holds++;
    process->phase = PROCESS_SPAWNING;
    process->its_end = ends[1];
    process->child.exited = on_exited;
    control_socket_send(&process->control, PROXY_CONFINE, PROXY_VERSION, filter.data, filter.length,
                        NULL, 0);
    process_configure(proxy);
    process->work = (struct work){.run = spawn, .done = on_spawned};
    worker_submit(&process->work);
}

void process_configure(struct proxy_monitor *proxy)
{
    struct control_socket *control = &proxy->process.control;
    const size_t length = strlen(proxy->settings);
    for (size_t at = 0; at < length; at += CONTROL_REPORT_MAX)
        control_socket_send(control, PROXY_SETTINGS_PART, 0, proxy->settings + at,
                            min_size(length - at, CONTROL_REPORT_MAX), NULL, 0);
    control_socket_send(control, PROXY_SETTINGS_END, 0, NULL, 0, NULL, 0);
}

void process_add_client(struct proxy_monitor *proxy, int fd, enum listener_kind listener_kind,
                        uint16_t port)
{
    struct proxy_process *process = &proxy->process;
    bool over_limit = false;
    process_start(proxy);
    if (!process->control.poller)
        monitor_report_loss(proxy);
    struct client *client = process->control.poller ? malloc(sizeof(*client)) : NULL;
    if (!client || !monitor_add_client(proxy, &over_limit)) {
        free(client);
        fd_close(&fd);
        return;
    }
    *client = (struct client){.proxy = proxy,
                              .number = ++process->last_client,
                              .listener_kind = listener_kind,
                              .port = port,
                              .over_limit = over_limit};
    list_append(&process->clients, &client->link);
    const struct proxy_accepted accepted = {listener_kind, port};
    control_socket_send(&process->control, PROXY_CLIENT, client->number, &accepted,
                        sizeof(accepted), &fd, 1);
}

void process_drain(struct proxy_monitor *proxy)
{
    struct proxy_process *process = &proxy->process;
    control_socket_read_queued(&process->control, 2 * proxy->system.connections_each);
    proxy->closed = true;
    if (!process->control.poller)
        return;
    /* Only relays are still worth opening. */
    LIST_EACH (client, &process->clients, struct client, link)
        if (client->listener_kind == LISTEN_PROXY)
            end_opening(client);
    control_socket_send(&process->control, PROXY_DRAIN, 0, NULL, 0, NULL, 0);
    if ((process->drain_timeout = timer_new(end_process, proxy)))
        timer_set(process->drain_timeout, proxy->system.linger_ms + EXIT_WAIT_MS);
    else
        end_process(proxy);
}
