/* A proxy's listeners, and its start and end. */
#include "daemon/network/internal.h"

#include "src/base/json.h"
#include "src/os/fd.h"

#include <errno.h>
#include <string.h>

#define ACCEPT_RETRY_MS 100

struct listener {
    struct link link;
    struct proxy_monitor *proxy;
    struct poller *poller;
    int fd;
    enum listener_kind listener_kind;
    uint16_t port;
};

static void on_retry(void *context)
{
    struct proxy_monitor *proxy = context;
    LIST_EACH (listener, &proxy->listeners, struct listener, link)
        poller_want(listener->poller, UV_READABLE);
}

static void on_acceptable(void *context, int events)
{
    (void)events;
    const struct listener *listener = context;
    struct proxy_monitor *proxy = listener->proxy;
    const int fd = fd_accept(listener->fd);
    if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        /* The listener stays readable, so polling on would spin. */
        poller_want(listener->poller, 0);
        if (!timer_is_set(proxy->accept_retry))
            timer_set(proxy->accept_retry, ACCEPT_RETRY_MS);
        return;
    }
    if (fd >= 0)
        process_add_client(proxy, fd, listener->listener_kind, listener->port);
}

static bool add_listener(struct proxy_monitor *proxy, int fd, enum listener_kind listener_kind,
                         uint16_t port, struct error *err)
{
    struct listener *listener = malloc(sizeof(*listener));
    if (!listener) {
        fd_close(&fd);
        return error_no_memory(err);
    }
    *listener =
        (struct listener){.proxy = proxy, .fd = fd, .listener_kind = listener_kind, .port = port};
    if (fd < 0 || !(listener->poller = poller_new(fd, on_acceptable, listener))) {
        error_format(err, ERROR_EXECUTION, "the network proxy cannot listen: %s",
                     strerror(fd < 0 ? EBADF : errno));
        fd_close(&fd);
        free(listener);
        return false;
    }
    list_append(&proxy->listeners, &listener->link);
    poller_want(listener->poller, UV_READABLE);
    return true;
}

static char *write_settings(const struct proxy_system *system, const struct proxy_options *options)
{
    AUTO_JSON json_t *settings = json_pack(
        "{s:o, s:o, s:s*, s:O*, s:O*, s:[IIIII]}", "allow", json_texts(&options->network->allow),
        "deny", json_texts(&options->network->deny), "credential", options->credential, "secrets",
        options->secrets, "tls", options->tls, "ms", (json_int_t)system->request_ms,
        (json_int_t)system->opening_ms, (json_int_t)system->idle_ms,
        (json_int_t)system->half_closed_ms, (json_int_t)system->linger_ms);
    const bool whole =
        json_array_size(json_object_get(settings, "allow")) == options->network->allow.count;
    return whole ? json_dump_whole(settings, JSON_COMPACT) : NULL;
}

/* A process that will terminate TLS starts at once, so that the first handshake need not wait. */
bool proxy_widen(struct proxy_monitor *proxy, const struct proxy_options *options,
                 struct error *err)
{
    struct network copy = {0};
    char *settings = write_settings(&proxy->system, options);
    if (!settings || !network_copy(&copy, options->network)) {
        free(settings);
        network_free(&copy);
        return error_no_memory(err);
    }
    network_free(&proxy->network);
    free(proxy->settings);
    proxy->network = copy;
    proxy->settings = settings;
    process_configure(proxy);
    if (options->tls)
        process_start(proxy);
    return true;
}

bool proxy_serve(struct proxy_monitor *proxy, int listener, struct error *err)
{
    return add_listener(proxy, listener, LISTEN_PROXY, 0, err);
}

bool proxy_forward(struct proxy_monitor *proxy, int listener, uint16_t port, struct error *err)
{
    return add_listener(proxy, listener, LISTEN_FORWARD, port, err);
}

bool proxy_publish(struct proxy_monitor *proxy, struct publication ports, struct error *err)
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

static bool configure(struct proxy_monitor *proxy, const struct proxy_options *options,
                      struct error *err)
{
    if (!read_upstream(options->upstream, "http_proxy", "HTTP_PROXY", &proxy->plain, err) ||
        !read_upstream(options->upstream, "https_proxy", "HTTPS_PROXY", &proxy->secure, err))
        return false;
    proxy->no_proxy = strdup(value_of(first_set((const char *[]){"no_proxy", "NO_PROXY", NULL})));
    proxy->resolver = resolver_new(proxy->system.resolve);
    if (!options->program)
        return error_set(err, ERROR_EXECUTION,
                         "sbx-proxy is neither beside sbxd nor in its prefix's " SBX_LIBEXECDIR
                         ", so nothing ran; install sbx again");
    proxy->program = strdup(options->program);
    return ((proxy->no_proxy && proxy->program && proxy->resolver) || error_no_memory(err)) &&
           proxy_widen(proxy, options, err);
}

struct proxy_monitor *proxy_new_on(const struct proxy_system *system,
                                   const struct proxy_options *options, struct error *err)
{
    struct proxy_monitor *proxy = monitor_new();
    if (!proxy) {
        error_no_memory(err);
        return NULL;
    }
    *proxy = (struct proxy_monitor){.system = *system,
                                    .holds = 1,
                                    .context = options->context,
                                    .denied = options->denied,
                                    .lost = options->lost,
                                    .need_socket = options->need_socket};
    if (!(proxy->accept_retry = timer_new(on_retry, proxy))) {
        monitor_release(proxy);
        error_no_memory(err);
        return NULL;
    }
    if (configure(proxy, options, err))
        return proxy;
    proxy_close(proxy);
    return NULL;
}

struct proxy_monitor *proxy_new(const struct proxy_options *options, struct error *err)
{
    const struct proxy_system system = system_real();
    return proxy_new_on(&system, options, err);
}

/* A command can connect, write and exit before the loop has seen the connection. */
static void accept_backlog(const struct listener *listener)
{
    for (size_t i = 0; i < listener->proxy->system.connections_each; i++) {
        const int fd = fd_accept(listener->fd);
        if (fd < 0)
            return;
        process_add_client(listener->proxy, fd, listener->listener_kind, listener->port);
    }
}

void proxy_close(struct proxy_monitor *proxy)
{
    if (!proxy)
        return;
    for (struct link *link; (link = list_pop(&proxy->listeners));) {
        struct listener *listener = CONTAINER_OF(link, struct listener, link);
        if (listener->listener_kind == LISTEN_FORWARD)
            accept_backlog(listener);
        poller_close(&listener->poller);
        fd_close(&listener->fd);
        free(listener);
    }
    process_drain(proxy);
    while (!list_empty(&proxy->socket_requests))
        proxy_supply_socket(proxy, -1);
    monitor_release(proxy);
}
