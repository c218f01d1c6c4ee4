/* A proxy's listeners, and its start and end. */
#include "daemon/proxy/client.h"

#include "src/net/socks.h"
#include "src/os/fd.h"

#include <errno.h>

#define ACCEPT_RETRY_MS 100

struct listener {
    struct link link;
    struct proxy *proxy;
    struct channel *channel;
    enum listener_kind listener_kind;
    uint16_t port;
};

/* The first byte tells the protocols apart. */
static bool step_detect(struct proxy_client *client)
{
    const enum progress read = client->expired ? PROGRESS_FAILED : channel_fill(client->channel);
    if (read == PROGRESS_DONE)
        client->step = client->channel->in.data[0] == SOCKS_VERSION ? serve_socks : serve_http;
    else if (read == PROGRESS_FAILED)
        client->step = NULL;
    return read != PROGRESS_WAITING;
}

static void on_retry(void *context)
{
    struct proxy *proxy = context;
    LIST_EACH (listener, &proxy->listeners, struct listener, link)
        channel_await(listener->channel, UV_READABLE);
}

static void on_acceptable(void *context)
{
    const struct listener *listener = context;
    struct proxy *proxy = listener->proxy;
    const int fd = fd_accept(listener->channel->fd);
    if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        /* The listener stays readable, so polling on would spin. */
        if (!timer_is_set(proxy->accept_retry))
            timer_set(proxy->accept_retry, ACCEPT_RETRY_MS);
        return;
    }
    channel_await(listener->channel, UV_READABLE);
    if (fd >= 0)
        proxy_client_start(proxy, fd, listener->listener_kind, listener->port, step_detect);
}

static bool add_listener(struct proxy *proxy, int fd, enum listener_kind listener_kind,
                         uint16_t port, struct error *err)
{
    struct listener *listener = malloc(sizeof(*listener));
    if (!listener) {
        fd_close(&fd);
        return error_no_memory(err);
    }
    *listener = (struct listener){.proxy = proxy, .listener_kind = listener_kind, .port = port};
    listener->channel = channel_new(fd, (struct waker){on_acceptable, listener});
    if (!listener->channel) {
        error_format(err, ERROR_EXECUTION, "the network proxy cannot listen: %s",
                     strerror(fd < 0 ? EBADF : errno));
        free(listener);
        return false;
    }
    list_append(&proxy->listeners, &listener->link);
    channel_await(listener->channel, UV_READABLE);
    return true;
}

bool proxy_widen(struct proxy *proxy, const struct network *network, struct error *err)
{
    struct network copy = {0};
    if (!network_copy(&copy, network)) {
        network_free(&copy);
        return error_no_memory(err);
    }
    network_free(&proxy->network);
    proxy->network = copy;
    return true;
}

bool proxy_serve(struct proxy *proxy, int listener, struct error *err)
{
    return add_listener(proxy, listener, LISTEN_PROXY, 0, err);
}

bool proxy_forward(struct proxy *proxy, int listener, uint16_t port, struct error *err)
{
    return add_listener(proxy, listener, LISTEN_FORWARD, port, err);
}

bool proxy_publish(struct proxy *proxy, struct publication ports, struct error *err)
{
    if (!proxy->need_socket && ports.outside == ports.inside)
        return true;
    for (size_t i = 0; i < COUNT_OF(address_loopbacks); i++) {
        const int fd = system_listen(&address_loopbacks[i], ports.outside);
        if (fd < 0 && i > 0 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL))
            break; /* a host without IPv6 */
        if (fd < 0)
            return error_set(err, ERROR_EXECUTION,
                             "cannot publish on the host's port %u: %s; free that port, or choose "
                             "another as \"HOST_PORT:%u\"",
                             ports.outside, strerror(errno), ports.inside);
        if (!add_listener(proxy, fd, LISTEN_PUBLISH, ports.inside, err))
            return false;
    }
    return true;
}

/* The first of these variables that is not empty, or the last. */
static const char *first_set(const char *const *names)
{
    for (; names[1]; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            break;
    }
    return *names;
}

static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static bool read_upstream(const char *url, const char *lower, const char *upper,
                          struct upstream *upstream, struct error *err)
{
    const char *name = first_set((const char *[]){lower, upper, "all_proxy", "ALL_PROXY", NULL});
    if (upstream_parse(url ? url : value_of(name), upstream, err))
        return true;
    return error_set(err, ERROR_EXECUTION, "%s%s: %s", url ? "the policy" : "sbxd's ",
                     url ? "" : name, err->text);
}

static bool configure(struct proxy *proxy, const struct proxy_options *options, struct error *err)
{
    if (!read_upstream(options->upstream, "http_proxy", "HTTP_PROXY", &proxy->plain, err) ||
        !read_upstream(options->upstream, "https_proxy", "HTTPS_PROXY", &proxy->secure, err))
        return false;
    proxy->no_proxy = strdup(value_of(first_set((const char *[]){"no_proxy", "NO_PROXY", NULL})));
    proxy->credential = options->credential ? strdup(options->credential) : NULL;
    proxy->secrets = json_deep_copy(options->secrets);
    proxy->tls = json_deep_copy(options->tls);
    proxy->resolver = resolver_new(proxy->system.resolve);
    if (!proxy->no_proxy || (options->credential && !proxy->credential) || !proxy->resolver ||
        !network_copy(&proxy->network, options->network))
        return error_no_memory(err);
    return true;
}

static void review_clients(struct proxy *proxy)
{
    LIST_EACH (client, &proxy->clients, struct proxy_client, link)
        proxy_client_review(client);
}

static void on_drain_timeout(void *context)
{
    struct proxy *proxy = context;
    proxy->state = PROXY_ENDED;
    proxy->holds++;
    review_clients(proxy);
    proxy_release(proxy);
}

struct proxy *proxy_new_on(const struct proxy_system *system, const struct proxy_options *options,
                           struct error *err)
{
    struct proxy *proxy = malloc(sizeof(*proxy));
    if (!proxy) {
        error_no_memory(err);
        return NULL;
    }
    *proxy = (struct proxy){.system = *system,
                            .holds = 1,
                            .context = options->context,
                            .denied = options->denied,
                            .need_socket = options->need_socket};
    if (!(proxy->accept_retry = timer_new(on_retry, proxy)) ||
        !(proxy->drain_timeout = timer_new(on_drain_timeout, proxy))) {
        proxy_release(proxy);
        error_no_memory(err);
        return NULL;
    }
    if (configure(proxy, options, err))
        return proxy;
    proxy_close(proxy);
    return NULL;
}

struct proxy *proxy_new(const struct proxy_options *options, struct error *err)
{
    const struct proxy_system system = system_real();
    return proxy_new_on(&system, options, err);
}

/* A command can connect, write and exit before the loop has seen the connection. */
static void accept_backlog(const struct listener *listener)
{
    for (size_t i = 0; i < listener->proxy->system.connections_each; i++) {
        const int fd = fd_accept(listener->channel->fd);
        if (fd < 0)
            return;
        proxy_client_start(listener->proxy, fd, listener->listener_kind, listener->port,
                           step_detect);
    }
}

void proxy_close(struct proxy *proxy)
{
    if (!proxy)
        return;
    proxy->state = PROXY_DRAINING;
    timer_set(proxy->drain_timeout, proxy->system.linger_ms);
    for (struct link *link; (link = list_pop(&proxy->listeners));) {
        struct listener *listener = CONTAINER_OF(link, struct listener, link);
        if (listener->listener_kind == LISTEN_FORWARD)
            accept_backlog(listener);
        channel_close(&listener->channel);
        free(listener);
    }
    review_clients(proxy);
    while (!list_empty(&proxy->socket_requests))
        proxy_supply_socket(proxy, -1);
    resolver_close(proxy->resolver);
    proxy_release(proxy);
}
