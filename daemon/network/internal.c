/* What a proxy's clients share: the limits on connections, reporting denials, and requests for
 * sockets. */
#include "daemon/network/internal.h"

#include "src/os/fd.h"

#define CONNECTIONS_ASSURED 8 /* for each proxy, however many the others hold */
#define SOCKET_REQUESTS_MAX 1024

/* Over every proxy; they share one loop. */
static size_t all_admitted;

static size_t count;

size_t proxy_count(void)
{
    return count;
}

struct proxy_monitor *monitor_new(void)
{
    struct proxy_monitor *proxy = calloc(1, sizeof(*proxy));
    count += proxy != NULL;
    return proxy;
}

void monitor_release(struct proxy_monitor *proxy)
{
    if (--proxy->holds > 0)
        return;
    timer_close(&proxy->accept_retry);
    resolver_close(proxy->resolver);
    network_free(&proxy->network);
    free(proxy->settings);
    free(proxy->program);
    free(proxy->no_proxy);
    free(proxy);
    count--;
}

bool monitor_add_client(struct proxy_monitor *proxy, bool *over_limit)
{
    *over_limit = proxy->admitted >= proxy->system.connections_each ||
                  (all_admitted >= proxy->system.connections_overall &&
                   proxy->admitted >= CONNECTIONS_ASSURED);
    if (*over_limit && proxy->over_limit == OVER_LIMIT_MAX)
        return false;
    proxy->over_limit += *over_limit;
    proxy->admitted += !*over_limit;
    all_admitted += !*over_limit;
    proxy->holds++;
    return true;
}

void monitor_remove_client(struct proxy_monitor *proxy, bool over_limit)
{
    proxy->over_limit -= over_limit;
    proxy->admitted -= !over_limit;
    all_admitted -= !over_limit;
    monitor_release(proxy);
}

void monitor_report_loss(const struct proxy_monitor *proxy)
{
    if (proxy->lost && !proxy->closed)
        proxy->lost(proxy->context);
}

void monitor_report_denial(const struct proxy_monitor *proxy, const char *target, const char *rule,
                           const char *grant)
{
    if (proxy->denied && !proxy->closed)
        proxy->denied(proxy->context, target, rule, grant);
}

struct socket_request *monitor_ask_socket(struct proxy_monitor *proxy, int family,
                                          struct waker waker)
{
    if (proxy->closed || proxy->socket_request_count == SOCKET_REQUESTS_MAX)
        return NULL;
    struct socket_request *request = malloc(sizeof(*request));
    if (!request)
        return NULL;
    *request = (struct socket_request){.waker = waker, .fd = -1};
    list_append(&proxy->socket_requests, &request->link);
    proxy->socket_request_count++;
    proxy->need_socket(proxy->context, family);
    return request;
}

void monitor_drop_socket_request(struct socket_request *request)
{
    if (!request)
        return;
    if (list_linked(&request->link)) {
        request->waker.wake = NULL; /* keeps its place, since answers come in order */
        return;
    }
    fd_close(&request->fd);
    free(request);
}

void proxy_supply_socket(struct proxy_monitor *proxy, int fd)
{
    struct link *link = list_pop(&proxy->socket_requests);
    if (!link) {
        fd_close(&fd);
        return;
    }
    struct socket_request *request = CONTAINER_OF(link, struct socket_request, link);
    proxy->socket_request_count--;
    request->fd = fd;
    if (request->waker.wake)
        waker_wake(request->waker);
    else
        monitor_drop_socket_request(request);
}
