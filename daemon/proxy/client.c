/* Runs a proxy client's steps, and holds those that all protocols share: opening, tunnelling and
 * closing. */
#include "daemon/proxy/client.h"

#include "src/net/socks.h"

#include <unistd.h>

static void release(struct proxy_client *client)
{
    list_remove(&client->link);

    route_end(&client->route);
    channel_close(&client->channel);
    echo_free(&client->http.echo);
    timer_close(&client->timer);
    proxy_forget_client(client->proxy, client->number);
    free(client);
}

static proxy_client_step step_tunnel;

static bool may_continue(const struct proxy_client *client)
{
    if (client->proxy->state != PROXY_DRAINING)
        return client->proxy->state == PROXY_SERVING;
    return client->listener_kind != LISTEN_PROXY || client->step == step_tunnel ||
           client->step == inspect_tunnel;
}

/* A wake-up that a step causes takes effect here, once the step has returned. */
static void advance(void *context)
{
    struct proxy_client *client = context;
    client->woken = true;
    if (client->stepping)
        return;
    client->stepping = true;
    while (client->woken && client->step) {
        client->woken = false;
        if (may_continue(client) ? client->step(client) : proxy_client_fail(client))
            client->woken = true;
    }
    client->stepping = false;
    if (!client->step)
        release(client);
    else if (client->silence_ms)
        timer_set(client->timer, client->silence_ms);
}

static void on_timeout(void *context)
{
    struct proxy_client *client = context;
    client->expired = true;
    advance(client);
}

void proxy_client_review(struct proxy_client *client)
{
    advance(client);
}

bool proxy_client_enter(struct proxy_client *client, proxy_client_step *step, uint64_t limit_ms)
{
    client->step = step;
    client->expired = false;
    client->silence_ms = 0;
    timer_set(client->timer, limit_ms);
    return true;
}

void proxy_client_limit_silence(struct proxy_client *client, uint64_t limit_ms)
{
    client->silence_ms = limit_ms;
    timer_clear(client->timer);
}

bool proxy_client_fail(struct proxy_client *client)
{
    channel_reset_on_close(client->channel);
    channel_reset_on_close(client->route.channel);
    client->step = NULL;
    return true;
}

/* Closing with input unread would reset the connection, and the answer could be lost. */
static bool step_linger(struct proxy_client *client)
{
    channel_consume(client->channel, client->channel->in.length);
    const enum progress read = client->expired ? PROGRESS_FAILED : channel_fill(client->channel);
    if (read == PROGRESS_FAILED)
        client->step = NULL;
    return read != PROGRESS_WAITING;
}

static bool step_finish(struct proxy_client *client)
{
    const enum progress flushed = channel_end(client->channel, !client->http.cut);
    if (flushed == PROGRESS_FAILED || client->expired)
        return proxy_client_fail(client);
    if (flushed == PROGRESS_WAITING)
        return false;
    client->step = step_linger;
    return true;
}

bool proxy_client_finish(struct proxy_client *client)
{
    route_end(&client->route);
    return proxy_client_enter(client, step_finish, client->proxy->system.linger_ms);
}

/* False when the sender failed. After the receiver fails, what it already sent is still wanted. */
static bool run_direction(struct proxy_client *client, struct direction *direction,
                          struct channel *from, struct channel *to)
{
    if (direction->finished)
        return true;
    const enum flow flow = channel_pump(from, to, &direction->body, direction->echo);
    if (flow == FLOW_WAITING || flow == FLOW_SOURCE_FAILED)
        return flow == FLOW_WAITING;
    if (to->out.failed)
        return false;
    if (flow == FLOW_SINK_FAILED)
        shutdown(to->fd, SHUT_WR);
    else if (channel_end(to, !channel_was_cut(from)) == PROGRESS_WAITING)
        return true;
    direction->finished = true;
    proxy_client_limit_silence(client, client->proxy->system.half_closed_ms);
    return true;
}

static bool step_tunnel(struct proxy_client *client)
{
    struct channel *client_side = client->channel, *server = client->route.channel;
    if (client->expired || !run_direction(client, &client->up, client_side, server) ||
        !run_direction(client, &client->down, server, client_side))
        return proxy_client_fail(client);
    const struct direction *outward =
        client->listener_kind == LISTEN_PUBLISH ? &client->down : &client->up;
    if ((client->up.finished && client->down.finished) ||
        (client->proxy->state == PROXY_DRAINING && outward->finished))
        client->step = NULL;
    return false;
}

static bool enter_tunnel(struct proxy_client *client, proxy_client_step *step)
{
    client->step = step;
    proxy_client_limit_silence(
        client, client->listener_kind == LISTEN_PROXY ? client->proxy->system.idle_ms : 0);
    return true;
}

bool proxy_client_join(struct proxy_client *client)
{
    client->up = (struct direction){.body.state = BODY_UNTIL_CLOSE};
    client->down = (struct direction){.body.state = BODY_UNTIL_CLOSE, .echo = client->down.echo};
    return enter_tunnel(client, step_tunnel);
}

bool proxy_client_tunnel(struct proxy_client *client)
{
    return inspect_wanted(client) ? enter_tunnel(client, inspect_tunnel)
                                  : proxy_client_join(client);
}

static bool step_open(struct proxy_client *client)
{
    if (client->expired)
        route_expire(&client->route);
    const enum progress progress = route_step(&client->route);
    if (progress == PROGRESS_WAITING)
        return false;
    client->opened(client, progress == PROGRESS_DONE);
    return true;
}

bool proxy_client_open(struct proxy_client *client, enum route_kind kind,
                       const struct endpoint *target, struct span written, const char *problem)
{
    client->route = (struct route){.proxy = client->proxy,
                                   .waker = {advance, client},
                                   .kind = kind,
                                   .target = *target,
                                   .client = client->number};
    if (problem)
        route_reject(&client->route, written, problem);
    return proxy_client_enter(client, step_open, client->proxy->system.opening_ms);
}

static void on_relay_opened(struct proxy_client *client, bool success)
{
    if (success)
        proxy_client_tunnel(client);
    else
        proxy_client_fail(client);
}

static void start_relay(struct proxy_client *client, uint16_t port)
{
    client->opened = on_relay_opened;
    proxy_client_open(client, ROUTE_RELAY, &(struct endpoint){.host = "localhost", .port = port},
                      span_of(""), NULL);
}

/* The first byte tells the protocols apart. */
static bool step_detect(struct proxy_client *client)
{
    const enum progress read = client->expired ? PROGRESS_FAILED : channel_fill(client->channel);
    if (read == PROGRESS_DONE) {
        const uint8_t first = (uint8_t)client->channel->in.data[0];
        client->step = first >= DIRECT_LOOK_UP && first <= DIRECT_BEGIN ? serve_direct
                       : first == SOCKS_VERSION                         ? serve_socks
                                                                        : serve_http;
    } else if (read == PROGRESS_FAILED) {
        client->step = NULL;
    }
    return read != PROGRESS_WAITING;
}

void proxy_client_start(struct proxy *proxy, uint32_t number, int fd,
                        enum listener_kind listener_kind, uint16_t port)
{
    struct proxy_client *client = calloc(1, sizeof(*client));
    if (!client || !(client->timer = timer_new(on_timeout, client))) {
        free(client);
        close(fd);
        proxy_forget_client(proxy, number);
        return;
    }
    client->proxy = proxy;
    client->number = number;
    client->listener_kind = listener_kind;
    list_append(&proxy->clients, &client->link);

    client->channel = channel_new(fd, (struct waker){advance, client});
    if (client->channel && listener_kind == LISTEN_PROXY)
        proxy_client_enter(client, step_detect, proxy->system.request_ms);
    else if (client->channel)
        start_relay(client, port);
    advance(client);
}
