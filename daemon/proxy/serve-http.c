/* The HTTP proxy. Each plain request gets a route of its own, which carries that request's head
 * and body and nothing more; only the client's connection is kept alive. */
#include "daemon/proxy/guest.h"

#include "src/net/http.h"

#include <stdio.h>

static bool refuse(struct guest *guest, unsigned status, const char *text)
{
    if (guest->http.responding)
        return guest_fail(guest);
    http_write_refusal(&guest->client->out, status, text, guest->http.is_head);
    return guest_finish(guest);
}

static bool refuse_request(struct guest *guest, unsigned status, const char *problem)
{
    char text[256];
    snprintf(text, sizeof(text), "sbx refused the request: %s", problem);
    return refuse(guest, status, text);
}

static bool refuse_response(struct guest *guest, unsigned status, const char *problem)
{
    char text[512];
    snprintf(text, sizeof(text), "sbx got no usable response from %s:%u: %s",
             guest->route.target.host, guest->route.target.port, problem);
    return refuse(guest, status, text);
}

static void refuse_route(struct guest *guest)
{
    static const unsigned statuses[] = {
        [ROUTE_FORBIDDEN] = 403, [ROUTE_UNREACHABLE] = 502, [ROUTE_REFUSED] = 502,
        [ROUTE_TIMED_OUT] = 504, [ROUTE_BUSY] = 503,
    };
    refuse(guest, statuses[guest->route.failure], guest->route.message);
}

/* The upstream proxy that reads this connection's plain request, or NULL. */
static const struct upstream *http_upstream(const struct guest *guest)
{
    const struct upstream *via = guest->route.via;
    return via && via->kind == UPSTREAM_HTTP ? via : NULL;
}

static bool pass_response_head(struct guest *guest, struct span text)
{
    struct http_response response;
    const char *problem = http_parse_response(text, &response);
    if (problem)
        return refuse_response(guest, 502, problem);
    if (response.status == 407 && http_upstream(guest))
        return refuse_response(guest, 502,
                               "the upstream proxy answered 407; check the user and password in "
                               "its URL");
    if (response.status == 101 && (!guest->http.upgrade || !response.head.upgrade))
        return refuse_response(guest, 502, "it switched to a protocol that was not asked for");

    if (response.status >= 200) {
        guest->http.responding = true;
        guest->down.body = http_response_body(&response, guest->http.is_head);
        if (guest->down.body.state == BODY_UNTIL_CLOSE || guest->up.body.state != BODY_DONE)
            guest->http.keep_alive = false;
    }
    http_write_response(&guest->client->out, &response, guest->http.keep_alive);
    channel_consume(guest->route.channel, text.length);
    return response.status != 101 || guest_tunnel(guest);
}

static bool read_response_head(struct guest *guest)
{
    const enum progress flushed = channel_flush(guest->client);
    if (flushed != PROGRESS_DONE)
        return flushed == PROGRESS_FAILED && guest_fail(guest);
    const struct span input = channel_input(guest->route.channel);
    const size_t length = http_head_length(input, &guest->http.scanned);
    if ((length ? length : input.length) > HTTP_HEAD_MAX)
        return refuse_response(guest, 502, "its head is over 64 KiB");
    if (length > 0)
        return pass_response_head(guest, (struct span){input.data, length});
    const enum progress read = channel_fill(guest->route.channel);
    if (read == PROGRESS_FAILED)
        return refuse_response(guest, 502, "it closed the connection");
    return read == PROGRESS_DONE;
}

static bool pass_response_body(struct guest *guest)
{
    const enum flow flow = channel_pump(guest->route.channel, guest->client, &guest->down.body);
    if (flow != FLOW_DONE)
        return flow != FLOW_WAITING && guest_fail(guest);
    if (!guest->http.keep_alive)
        return guest_finish(guest);
    route_end(&guest->route);
    guest->http.responding = guest->http.is_head = false;
    return guest_enter(guest, serve_http, guest->proxy->system.request_ms);
}

/* Tells the server when a client that has sent its request hangs up. False if it failed. */
static bool watch_client(struct guest *guest)
{
    struct channel *client = guest->client;
    if (client->in.length > 0 || client->ended || channel_fill(client) != PROGRESS_FAILED)
        return true;
    shutdown(guest->route.channel->fd, SHUT_WR);
    guest_limit_silence(guest, guest->proxy->system.half_closed_ms);
    return client->ended;
}

static bool step_exchange(struct guest *guest)
{
    if (guest->expired)
        return refuse_response(guest, 504, "it timed out");
    if (!guest->up.finished) {
        const enum flow flow = channel_pump(guest->client, guest->route.channel, &guest->up.body);
        if (flow == FLOW_MALFORMED)
            return refuse_request(guest, 400, "its chunked body is malformed");
        if (flow == FLOW_SOURCE_FAILED || guest->route.channel->out.failed)
            return guest_fail(guest);
        /* A server that has stopped reading may still have answered. */
        guest->up.finished = flow != FLOW_WAITING;
    }
    if (guest->up.finished && !watch_client(guest))
        return guest_fail(guest);
    return guest->http.responding ? pass_response_body(guest) : read_response_head(guest);
}

/* The request's head waits, already checked, at the front of the client's input. */
static void on_exchange_opened(struct guest *guest, bool success)
{
    if (!success) {
        refuse_route(guest);
        return;
    }
    struct http_request request;
    http_parse_request((struct span){guest->client->in.data, guest->http.head_length}, &request);
    http_write_request(&guest->route.channel->out, &request, &guest->route.target,
                       http_upstream(guest));
    guest->up = (struct direction){.body = http_request_body(&request)};
    guest->http.keep_alive = !request.head.close;
    guest->http.upgrade = request.head.upgrade;
    channel_consume(guest->client, guest->http.head_length);
    guest->step = step_exchange;
    guest_limit_silence(guest, guest->proxy->system.idle_ms);
}

static void on_tunnel_opened(struct guest *guest, bool success)
{
    if (!success) {
        refuse_route(guest);
        return;
    }
    channel_consume(guest->client, guest->http.head_length);
    buf_puts(&guest->client->out, "HTTP/1.1 200 Connection established\r\n\r\n");
    guest_tunnel(guest);
}

static bool is_authorised(const struct proxy *proxy, const struct http_request *request)
{
    AUTO_BUF struct buf password = {0};
    return !proxy->credential ||
           (http_basic_password(request->head.credentials, &password) &&
            proxy_accepts_password(proxy, (struct span){buf_text(&password), password.length}));
}

static bool take_request(struct guest *guest, struct span text)
{
    struct http_request request;
    const char *problem = http_parse_request(text, &request);
    guest->http.is_head = span_is(request.method, "HEAD");
    if (problem)
        return refuse_request(guest, 400, problem);
    if (!is_authorised(guest->proxy, &request))
        return refuse_request(guest, 407, "it lacks the password that is in $HTTP_PROXY");
    if (span_is(request.method, "TRACE"))
        return refuse_request(guest, 405, "TRACE could echo an upstream proxy's password");

    struct endpoint target;
    problem = http_request_target(&request, &target);
    guest->http.head_length = text.length;
    guest->opened = request.connect ? on_tunnel_opened : on_exchange_opened;
    return guest_open(guest, request.connect ? ROUTE_TUNNEL : ROUTE_HTTP, &target,
                      request.authority, problem);
}

bool serve_http(struct guest *guest)
{
    struct channel *client = guest->client;
    channel_consume(client, span_while(channel_input(client), "\r\n"));
    const struct span input = channel_input(client);
    if (input.length > 0 && !body_is_token(input.data[0]))
        return refuse_request(guest, 400, "this proxy speaks plain HTTP and SOCKS5");
    const size_t length = http_head_length(input, &guest->http.scanned);
    if ((length ? length : input.length) > HTTP_HEAD_MAX)
        return refuse_request(guest, 431, "its head is over 64 KiB");
    if (length > 0)
        return take_request(guest, (struct span){input.data, length});

    const enum progress read = guest->expired ? PROGRESS_FAILED : channel_fill(client);
    if (read != PROGRESS_FAILED)
        return read == PROGRESS_DONE;
    if (input.length > 0)
        return refuse_request(guest, guest->expired ? 408 : 400, "its head never ended");
    return guest_finish(guest);
}
