/* The HTTP proxy. Each plain request gets a route of its own, which carries that request's head
 * and body and nothing more; only the client's connection is kept alive. */
#include "daemon/proxy/connection.h"

#include "src/net/http.h"

#include <stdio.h>

static bool refuse(struct connection *connection, unsigned status, const char *text)
{
    if (connection->http.responding)
        return connection_fail(connection);
    http_write_refusal(&connection->client->out, status, text, connection->http.is_head);
    return connection_finish(connection);
}

static bool refuse_request(struct connection *connection, unsigned status, const char *problem)
{
    char text[256];
    snprintf(text, sizeof(text), "sbx refused the request: %s", problem);
    return refuse(connection, status, text);
}

static bool refuse_response(struct connection *connection, unsigned status, const char *problem)
{
    char text[512];
    snprintf(text, sizeof(text), "sbx got no usable response from %s:%u: %s",
             connection->route.target.host, connection->route.target.port, problem);
    return refuse(connection, status, text);
}

static void refuse_route(struct connection *connection)
{
    static const unsigned statuses[] = {
        [ROUTE_FORBIDDEN] = 403, [ROUTE_UNREACHABLE] = 502, [ROUTE_REFUSED] = 502,
        [ROUTE_TIMED_OUT] = 504, [ROUTE_BUSY] = 503,
    };
    refuse(connection, statuses[connection->route.failure], connection->route.message);
}

/* The upstream proxy that reads this connection's plain request, or NULL. */
static const struct upstream *http_upstream(const struct connection *connection)
{
    const struct upstream *via = connection->route.via;
    return via && via->kind == UPSTREAM_HTTP ? via : NULL;
}

static bool pass_response_head(struct connection *connection, struct span text)
{
    struct http_response response;
    const char *problem = http_parse_response(text, &response);
    if (problem)
        return refuse_response(connection, 502, problem);
    if (response.status == 407 && http_upstream(connection))
        return refuse_response(connection, 502,
                               "the upstream proxy answered 407; check the user and password in "
                               "its URL");
    if (response.status == 101 && (!connection->http.upgrade || !response.head.upgrade))
        return refuse_response(connection, 502, "it switched to a protocol that was not asked for");

    if (response.status >= 200) {
        connection->http.responding = true;
        connection->down.body = http_response_body(&response, connection->http.is_head);
        if (connection->down.body.state == BODY_UNTIL_CLOSE ||
            connection->up.body.state != BODY_DONE)
            connection->http.keep_alive = false;
    }
    http_write_response(&connection->client->out, &response, connection->http.keep_alive);
    channel_consume(connection->route.channel, text.length);
    return response.status != 101 || connection_tunnel(connection);
}

static bool read_response_head(struct connection *connection)
{
    const enum progress flushed = channel_flush(connection->client);
    if (flushed != PROGRESS_DONE)
        return flushed == PROGRESS_FAILED && connection_fail(connection);
    const struct span input = channel_input(connection->route.channel);
    const size_t length = http_head_length(input, &connection->http.scanned);
    if ((length ? length : input.length) > HTTP_HEAD_MAX)
        return refuse_response(connection, 502, "its head is over 64 KiB");
    if (length > 0)
        return pass_response_head(connection, (struct span){input.data, length});
    const enum progress read = channel_fill(connection->route.channel);
    if (read == PROGRESS_FAILED)
        return refuse_response(connection, 502, "it closed the connection");
    return read == PROGRESS_DONE;
}

static bool pass_response_body(struct connection *connection)
{
    const enum flow flow =
        channel_pump(connection->route.channel, connection->client, &connection->down.body);
    if (flow != FLOW_DONE)
        return flow != FLOW_WAITING && connection_fail(connection);
    if (!connection->http.keep_alive)
        return connection_finish(connection);
    route_end(&connection->route);
    connection->http.responding = connection->http.is_head = false;
    return connection_enter(connection, serve_http, connection->proxy->system.request_ms);
}

/* Tells the server when a client that has sent its request hangs up. False if it failed. */
static bool watch_client(struct connection *connection)
{
    struct channel *client = connection->client;
    if (client->in.length > 0 || client->ended || channel_fill(client) != PROGRESS_FAILED)
        return true;
    shutdown(connection->route.channel->fd, SHUT_WR);
    connection_limit_silence(connection, connection->proxy->system.half_closed_ms);
    return client->ended;
}

static bool step_exchange(struct connection *connection)
{
    if (connection->expired)
        return refuse_response(connection, 504, "it timed out");
    if (!connection->up.finished) {
        const enum flow flow =
            channel_pump(connection->client, connection->route.channel, &connection->up.body);
        if (flow == FLOW_MALFORMED)
            return refuse_request(connection, 400, "its chunked body is malformed");
        if (flow == FLOW_SOURCE_FAILED || connection->route.channel->out.failed)
            return connection_fail(connection);
        /* A server that has stopped reading may still have answered. */
        connection->up.finished = flow != FLOW_WAITING;
    }
    if (connection->up.finished && !watch_client(connection))
        return connection_fail(connection);
    return connection->http.responding ? pass_response_body(connection)
                                       : read_response_head(connection);
}

/* The request's head waits, already checked, at the front of the client's input. */
static void on_exchange_opened(struct connection *connection, bool success)
{
    if (!success) {
        refuse_route(connection);
        return;
    }
    struct http_request request;
    http_parse_request((struct span){connection->client->in.data, connection->http.head_length},
                       &request);
    http_write_request(&connection->route.channel->out, &request, &connection->route.target,
                       http_upstream(connection));
    connection->up = (struct direction){.body = http_request_body(&request)};
    connection->http.keep_alive = !request.head.close;
    connection->http.upgrade = request.head.upgrade;
    channel_consume(connection->client, connection->http.head_length);
    connection->step = step_exchange;
    connection_limit_silence(connection, connection->proxy->system.idle_ms);
}

static void on_tunnel_opened(struct connection *connection, bool success)
{
    if (!success) {
        refuse_route(connection);
        return;
    }
    channel_consume(connection->client, connection->http.head_length);
    buf_puts(&connection->client->out, "HTTP/1.1 200 Connection established\r\n\r\n");
    connection_tunnel(connection);
}

static bool is_authorised(const struct proxy *proxy, const struct http_request *request)
{
    AUTO_BUF struct buf password = {0};
    return !proxy->credential ||
           (http_basic_password(request->head.credentials, &password) &&
            proxy_accepts_password(proxy, (struct span){buf_text(&password), password.length}));
}

static bool take_request(struct connection *connection, struct span text)
{
    struct http_request request;
    const char *problem = http_parse_request(text, &request);
    connection->http.is_head = span_is(request.method, "HEAD");
    if (problem)
        return refuse_request(connection, 400, problem);
    if (!is_authorised(connection->proxy, &request))
        return refuse_request(connection, 407, "it lacks the password that is in $HTTP_PROXY");

    struct endpoint target;
    problem = http_request_target(&request, &target);
    connection->http.head_length = text.length;
    connection->opened = request.connect ? on_tunnel_opened : on_exchange_opened;
    return connection_open(connection, request.connect ? ROUTE_TUNNEL : ROUTE_HTTP, &target,
                           request.authority, problem);
}

bool serve_http(struct connection *connection)
{
    struct channel *client = connection->client;
    channel_consume(client, span_while(channel_input(client), "\r\n"));
    const struct span input = channel_input(client);
    if (input.length > 0 && !body_is_token(input.data[0]))
        return refuse_request(connection, 400, "this proxy speaks plain HTTP and SOCKS5");
    const size_t length = http_head_length(input, &connection->http.scanned);
    if ((length ? length : input.length) > HTTP_HEAD_MAX)
        return refuse_request(connection, 431, "its head is over 64 KiB");
    if (length > 0)
        return take_request(connection, (struct span){input.data, length});

    const enum progress read = connection->expired ? PROGRESS_FAILED : channel_fill(client);
    if (read != PROGRESS_FAILED)
        return read == PROGRESS_DONE;
    if (input.length > 0)
        return refuse_request(connection, connection->expired ? 408 : 400, "its head never ended");
    return connection_finish(connection);
}
