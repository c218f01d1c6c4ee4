/* What a proxy's clients share: the limits on connections, the password, reporting denials, and
 * requests for sockets. */
#include "daemon/proxy/internal.h"

#include "src/os/fd.h"

#include <string.h>

#define CONNECTIONS_ASSURED 8 /* for each proxy, however many the others hold */
#define OVER_LIMIT_MAX 16
#define SOCKET_REQUESTS_MAX 1024

/* Over every proxy; they share one loop. */
static size_t all_admitted;

void proxy_release(struct proxy *proxy)
{
    if (--proxy->holds > 0)
        return;
    timer_close(&proxy->accept_retry);
    timer_close(&proxy->drain_timeout);
    network_free(&proxy->network);
    json_decref(proxy->secrets);
    json_decref(proxy->tls);
    free(proxy->credential);
    free(proxy->no_proxy);
    free(proxy);
}

bool proxy_add_client(struct proxy *proxy, bool *over_limit)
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

void proxy_remove_client(struct proxy *proxy, bool over_limit)
{
    proxy->over_limit -= over_limit;
    proxy->admitted -= !over_limit;
    all_admitted -= !over_limit;
    proxy_release(proxy);
}

bool proxy_accepts_password(const struct proxy *proxy, struct span password)
{
    if (!proxy->credential)
        return true;
    if (password.length != strlen(proxy->credential))
        return false;
    volatile int difference = 0; /* takes the same time wherever they differ */
    for (size_t i = 0; i < password.length; i++)
        difference |= password.data[i] ^ proxy->credential[i];
    return difference == 0;
}

void proxy_report_denial(const struct proxy *proxy, const char *target, const char *rule,
                         const char *grant)
{
    if (proxy->denied && proxy->state == PROXY_OPEN)
        proxy->denied(proxy->context, target, rule, grant);
}

struct socket_request *proxy_ask_socket(struct proxy *proxy, int family, struct waker waker)
{
    if (proxy->state != PROXY_OPEN || proxy->socket_request_count == SOCKET_REQUESTS_MAX)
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

void proxy_drop_socket_request(struct socket_request *request)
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

void proxy_supply_socket(struct proxy *proxy, int fd)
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
        proxy_drop_socket_request(request);
}
