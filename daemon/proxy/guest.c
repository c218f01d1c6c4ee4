#include "daemon/proxy/guest.h"

#include "src/net/socks.h"

#include <unistd.h>

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void release(struct guest *guest)
{
    list_remove(&guest->link);
    proxy_depart(guest->proxy, guest->surplus);
    route_end(&guest->route);
    channel_close(&guest->client);
    uv_close((uv_handle_t *)&guest->timer, on_closed);
}

static void on_timeout(uv_timer_t *timer);
static guest_step step_tunnel;

static bool may_continue(const struct guest *guest)
{
    if (guest->proxy->state != PROXY_DRAINING)
        return guest->proxy->state == PROXY_OPEN;
    return guest->service != SERVICE_PROXY || guest->step == step_tunnel;
}

/* A step can cause a wake-up, or even the proxy's close, through the daemon's callbacks. Both
 * take effect here, once the step has returned. */
static void advance(void *context)
{
    struct guest *guest = context;
    guest->woken = true;
    if (guest->stepping)
        return;
    guest->stepping = true;
    while (guest->woken && guest->step) {
        guest->woken = false;
        if (may_continue(guest) ? guest->step(guest) : guest_fail(guest))
            guest->woken = true;
    }
    guest->stepping = false;
    if (!guest->step)
        release(guest);
    else if (guest->silence_ms)
        uv_timer_start(&guest->timer, on_timeout, guest->silence_ms, 0);
}

static void on_timeout(uv_timer_t *timer)
{
    struct guest *guest = timer->data;
    guest->expired = true;
    advance(guest);
}

void guest_review(struct guest *guest)
{
    advance(guest);
}

bool guest_enter(struct guest *guest, guest_step *step, uint64_t limit_ms)
{
    guest->step = step;
    guest->expired = false;
    guest->silence_ms = 0;
    uv_timer_start(&guest->timer, on_timeout, limit_ms, 0);
    return true;
}

void guest_limit_silence(struct guest *guest, uint64_t limit_ms)
{
    guest->silence_ms = limit_ms;
    uv_timer_stop(&guest->timer);
}

bool guest_fail(struct guest *guest)
{
    channel_spoil(guest->client);
    channel_spoil(guest->route.channel);
    guest->step = NULL;
    return true;
}

/* Closing with input unread would reset the connection, and the answer could be lost. */
static bool step_linger(struct guest *guest)
{
    channel_consume(guest->client, guest->client->in.length);
    const enum progress read = guest->expired ? PROGRESS_FAILED : channel_fill(guest->client);
    if (read == PROGRESS_FAILED)
        guest->step = NULL;
    return read != PROGRESS_WAITING;
}

static bool step_finish(struct guest *guest)
{
    const enum progress flushed = channel_flush(guest->client);
    if (flushed == PROGRESS_FAILED || guest->expired)
        return guest_fail(guest);
    if (flushed == PROGRESS_WAITING)
        return false;
    shutdown(guest->client->fd, SHUT_WR);
    guest->step = step_linger;
    return true;
}

bool guest_finish(struct guest *guest)
{
    route_end(&guest->route);
    return guest_enter(guest, step_finish, guest->proxy->system.linger_ms);
}

/* False when the sender failed. After the receiver fails, what it already sent is still wanted. */
static bool run_direction(struct guest *guest, struct direction *direction, struct channel *from,
                          struct channel *to)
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
    guest_limit_silence(guest, guest->proxy->system.half_closed_ms);
    return true;
}

static bool step_tunnel(struct guest *guest)
{
    struct channel *client = guest->client, *server = guest->route.channel;
    if (guest->expired || !run_direction(guest, &guest->up, client, server) ||
        !run_direction(guest, &guest->down, server, client))
        return guest_fail(guest);
    const struct direction *outward = guest->service == SERVICE_PUBLISH ? &guest->down : &guest->up;
    if ((guest->up.finished && guest->down.finished) ||
        (guest->proxy->state == PROXY_DRAINING && outward->finished))
        guest->step = NULL;
    return false;
}

bool guest_tunnel(struct guest *guest)
{
    guest->up = guest->down = (struct direction){.body.state = BODY_UNTIL_CLOSE};
    guest->step = step_tunnel;
    guest_limit_silence(guest, guest->service == SERVICE_PROXY ? guest->proxy->system.idle_ms : 0);
    return true;
}

static bool step_open(struct guest *guest)
{
    if (guest->expired)
        route_expire(&guest->route);
    const enum progress progress = route_step(&guest->route);
    if (progress == PROGRESS_WAITING)
        return false;
    guest->opened(guest, progress == PROGRESS_DONE);
    return true;
}

bool guest_open(struct guest *guest, enum route_kind kind, const struct endpoint *target,
                struct span written, const char *problem)
{
    guest->route = (struct route){.proxy = guest->proxy,
                                  .waker = {advance, guest},
                                  .kind = kind,
                                  .target = *target,
                                  .surplus = guest->surplus};
    if (problem)
        route_reject(&guest->route, written, problem);
    return guest_enter(guest, step_open, guest->proxy->system.opening_ms);
}

static void on_relay_opened(struct guest *guest, bool success)
{
    if (success)
        guest_tunnel(guest);
    else
        guest_fail(guest);
}

static void start_relay(struct guest *guest, uint16_t port)
{
    const bool inward = guest->service == SERVICE_PUBLISH && guest->proxy->need_socket;
    guest->opened = on_relay_opened;
    guest_open(guest, inward ? ROUTE_INWARD : ROUTE_RELAY,
               &(struct endpoint){.host = "localhost", .port = port}, span_of(""), NULL);
}

static bool step_detect(struct guest *guest)
{
    const enum progress read = guest->expired ? PROGRESS_FAILED : channel_fill(guest->client);
    if (read == PROGRESS_DONE)
        guest->step = guest->client->in.data[0] == SOCKS_VERSION ? serve_socks : serve_http;
    else if (read == PROGRESS_FAILED)
        guest->step = NULL;
    return read != PROGRESS_WAITING;
}

void guest_start(struct proxy *proxy, int fd, enum service service, uint16_t port)
{
    struct guest *guest = calloc(1, sizeof(*guest));
    if (!guest || !proxy_admit(proxy, &guest->surplus)) {
        free(guest);
        close(fd);
        return;
    }
    guest->proxy = proxy;
    guest->service = service;
    list_append(&proxy->guests, &guest->link);
    uv_timer_init(proxy->loop, &guest->timer);
    guest->timer.data = guest;

    guest->client = channel_new(proxy->loop, fd, (struct waker){advance, guest});
    if (guest->client && service == SERVICE_PROXY)
        guest_enter(guest, step_detect, proxy->system.request_ms);
    else if (guest->client)
        start_relay(guest, port);
    advance(guest);
}
