#include "daemon/proxy/connection.h"

#include "src/net/socks.h"

#include <unistd.h>

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void release(struct connection *connection)
{
    list_remove(&connection->link);
    proxy_depart(connection->proxy, connection->surplus);
    route_end(&connection->route);
    channel_close(&connection->client);
    uv_close((uv_handle_t *)&connection->timer, on_closed);
}

static void on_timeout(uv_timer_t *timer);
static connection_step step_tunnel;

static bool may_continue(const struct connection *connection)
{
    if (connection->proxy->state != PROXY_DRAINING)
        return connection->proxy->state == PROXY_OPEN;
    return connection->service != SERVICE_PROXY || connection->step == step_tunnel;
}

/* A step can cause a wake-up, or even the proxy's close, through the daemon's callbacks. Both
 * take effect here, once the step has returned. */
static void advance(void *context)
{
    struct connection *connection = context;
    connection->woken = true;
    if (connection->stepping)
        return;
    connection->stepping = true;
    while (connection->woken && connection->step) {
        connection->woken = false;
        if (may_continue(connection) ? connection->step(connection) : connection_fail(connection))
            connection->woken = true;
    }
    connection->stepping = false;
    if (!connection->step)
        release(connection);
    else if (connection->silence_ms)
        uv_timer_start(&connection->timer, on_timeout, connection->silence_ms, 0);
}

static void on_timeout(uv_timer_t *timer)
{
    struct connection *connection = timer->data;
    connection->expired = true;
    advance(connection);
}

void connection_review(struct connection *connection)
{
    advance(connection);
}

bool connection_enter(struct connection *connection, connection_step *step, uint64_t limit_ms)
{
    connection->step = step;
    connection->expired = false;
    connection->silence_ms = 0;
    uv_timer_start(&connection->timer, on_timeout, limit_ms, 0);
    return true;
}

void connection_limit_silence(struct connection *connection, uint64_t limit_ms)
{
    connection->silence_ms = limit_ms;
    uv_timer_stop(&connection->timer);
}

bool connection_fail(struct connection *connection)
{
    channel_spoil(connection->client);
    channel_spoil(connection->route.channel);
    connection->step = NULL;
    return true;
}

/* Closing with input unread would reset the connection, and the answer could be lost. */
static bool step_linger(struct connection *connection)
{
    channel_consume(connection->client, connection->client->in.length);
    const enum progress read =
        connection->expired ? PROGRESS_FAILED : channel_fill(connection->client);
    if (read == PROGRESS_FAILED)
        connection->step = NULL;
    return read != PROGRESS_WAITING;
}

static bool step_finish(struct connection *connection)
{
    const enum progress flushed = channel_flush(connection->client);
    if (flushed == PROGRESS_FAILED || connection->expired)
        return connection_fail(connection);
    if (flushed == PROGRESS_WAITING)
        return false;
    shutdown(connection->client->fd, SHUT_WR);
    connection->step = step_linger;
    return true;
}

bool connection_finish(struct connection *connection)
{
    route_end(&connection->route);
    return connection_enter(connection, step_finish, connection->proxy->system.linger_ms);
}

/* False when the sender failed. After the receiver fails, what it already sent is still wanted. */
static bool run_direction(struct connection *connection, struct direction *direction,
                          struct channel *from, struct channel *to)
{
    if (direction->finished)
        return true;
    const enum flow flow = channel_pump(from, to, &direction->body);
    if (flow == FLOW_WAITING || flow == FLOW_SOURCE_FAILED)
        return flow == FLOW_WAITING;
    if (to->out.failed)
        return false;
    shutdown(to->fd, SHUT_WR);
    direction->finished = true;
    connection_limit_silence(connection, connection->proxy->system.half_closed_ms);
    return true;
}

static bool step_tunnel(struct connection *connection)
{
    struct channel *client = connection->client, *server = connection->route.channel;
    if (connection->expired || !run_direction(connection, &connection->up, client, server) ||
        !run_direction(connection, &connection->down, server, client))
        return connection_fail(connection);
    const struct direction *outward =
        connection->service == SERVICE_PUBLISH ? &connection->down : &connection->up;
    if ((connection->up.finished && connection->down.finished) ||
        (connection->proxy->state == PROXY_DRAINING && outward->finished))
        connection->step = NULL;
    return false;
}

bool connection_tunnel(struct connection *connection)
{
    connection->up = connection->down = (struct direction){.body.state = BODY_UNTIL_CLOSE};
    connection->step = step_tunnel;
    connection_limit_silence(
        connection, connection->service == SERVICE_PROXY ? connection->proxy->system.idle_ms : 0);
    return true;
}

static bool step_open(struct connection *connection)
{
    if (connection->expired)
        route_expire(&connection->route);
    const enum progress progress = route_step(&connection->route);
    if (progress == PROGRESS_WAITING)
        return false;
    connection->opened(connection, progress == PROGRESS_DONE);
    return true;
}

bool connection_open(struct connection *connection, enum route_kind kind,
                     const struct endpoint *target, struct span written, const char *problem)
{
    connection->route = (struct route){.proxy = connection->proxy,
                                       .waker = {advance, connection},
                                       .kind = kind,
                                       .target = *target,
                                       .surplus = connection->surplus};
    if (problem)
        route_reject(&connection->route, written, problem);
    return connection_enter(connection, step_open, connection->proxy->system.opening_ms);
}

static void on_relay_opened(struct connection *connection, bool success)
{
    if (success)
        connection_tunnel(connection);
    else
        connection_fail(connection);
}

static void start_relay(struct connection *connection, uint16_t port)
{
    const bool inward = connection->service == SERVICE_PUBLISH && connection->proxy->need_socket;
    connection->opened = on_relay_opened;
    connection_open(connection, inward ? ROUTE_INWARD : ROUTE_RELAY,
                    &(struct endpoint){.host = "localhost", .port = port}, span_of(""), NULL);
}

static bool step_detect(struct connection *connection)
{
    const enum progress read =
        connection->expired ? PROGRESS_FAILED : channel_fill(connection->client);
    if (read == PROGRESS_DONE)
        connection->step =
            connection->client->in.data[0] == SOCKS_VERSION ? serve_socks : serve_http;
    else if (read == PROGRESS_FAILED)
        connection->step = NULL;
    return read != PROGRESS_WAITING;
}

void connection_start(struct proxy *proxy, int fd, enum service service, uint16_t port)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    if (!connection || !proxy_admit(proxy, &connection->surplus)) {
        free(connection);
        close(fd);
        return;
    }
    connection->proxy = proxy;
    connection->service = service;
    list_append(&proxy->connections, &connection->link);
    uv_timer_init(proxy->loop, &connection->timer);
    connection->timer.data = connection;

    connection->client = channel_new(proxy->loop, fd, (struct waker){advance, connection});
    if (connection->client && service == SERVICE_PROXY)
        connection_enter(connection, step_detect, proxy->system.request_ms);
    else if (connection->client)
        start_relay(connection, port);
    advance(connection);
}
