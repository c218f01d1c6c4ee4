/* The HTTP proxy. Each plain request gets a route of its own, which carries that request's head
 * and body and nothing more; only the client's connection is kept alive. Requests inside
 * an inspected tunnel share its route, and both connections are kept alive. */
#include "daemon/proxy/client.h"

#include "src/net/requests.h"
#include "src/net/swap.h"

#include <stdio.h>

static bool refuse(struct proxy_client *client, unsigned status, const char *text)
{
    if (client->http.responding)
        return proxy_client_fail(client);
    http_write_error(&client->channel->out, status, text, client->http.is_head);
    return proxy_client_finish(client);
}

static bool refuse_request(struct proxy_client *client, unsigned status, const char *problem)
{
    char text[256];
    snprintf(text, sizeof(text), "sbx refused the request: %s", problem);
    return refuse(client, status, text);
}

static bool refuse_response(struct proxy_client *client, unsigned status, const char *problem)
{
    char text[512];
    snprintf(text, sizeof(text), "sbx got no usable response from %s:%u: %s",
             client->route.target.host, client->route.target.port, problem);
    return refuse(client, status, text);
}

static void refuse_route(struct proxy_client *client)
{
    static const unsigned statuses[] = {
        [ROUTE_FORBIDDEN] = 403, [ROUTE_UNREACHABLE] = 502, [ROUTE_REFUSED] = 502,
        [ROUTE_TIMED_OUT] = 504, [ROUTE_BUSY] = 503,
    };
    refuse(client, statuses[client->route.failure], client->route.message);
}

/* The upstream proxy that reads this connection's plain request, or NULL. */
static const struct upstream *http_upstream(const struct proxy_client *client)
{
    const struct upstream *via = client->route.via;
    return via && via->kind == UPSTREAM_HTTP && !client->http.tunnelled ? via : NULL;
}

static bool pass_response_head(struct proxy_client *client, struct span text)
{
    echo_replace(&client->http.echo, client->route.channel->in.data, text.length);
    struct http_response response;
    const char *problem = http_parse_response(text, &response);
    if (problem)
        return refuse_response(client, 502, problem);
    if (response.status == 407 && http_upstream(client))
        return refuse_response(client, 502,
                               "the upstream proxy answered 407; check the user and password in "
                               "its URL");
    if (response.status == 101 && (!client->http.upgrade || !response.head.upgrade))
        return refuse_response(client, 502, "it switched to a protocol that was not asked for");

    if (response.status >= 200) {
        client->down.body = http_response_body(&response, client->http.is_head);
        if (client->http.carries_secret && client->down.body.state != BODY_DONE &&
            swap_is_encoded(&response))
            return refuse_response(client, 502,
                                   "it is compressed, which was not asked for, so it cannot be "
                                   "searched for an echo of the secret");
        client->http.responding = true;
        if (client->down.body.state == BODY_UNTIL_CLOSE || client->up.body.state != BODY_DONE ||
            (client->http.tunnelled && response.head.close))
            client->http.keep_alive = false;
    }
    http_write_response(&client->channel->out, &response, client->http.keep_alive);
    channel_consume(client->route.channel, text.length);
    client->http.reused = false;
    client->http.echo.websocket = response.status == 101;
    return response.status != 101 || proxy_client_join(client);
}

static bool read_response_head(struct proxy_client *client)
{
    const enum progress flushed = channel_flush(client->channel);
    if (flushed != PROGRESS_DONE)
        return flushed == PROGRESS_FAILED && proxy_client_fail(client);
    const struct span input = channel_input(client->route.channel);
    const size_t length = http_head_length(input, &client->http.scanned);
    if ((length ? length : input.length) > HTTP_HEAD_MAX)
        return refuse_response(client, 502, "its head is over 64 KiB");
    if (length > 0)
        return pass_response_head(client, (struct span){input.data, length});
    const enum progress read = channel_fill(client->route.channel);
    /* A server may drop a kept connection just as a request sets out. Clients retry on that. */
    if (read == PROGRESS_FAILED && client->http.reused && input.length == 0)
        return proxy_client_finish(client);
    if (read == PROGRESS_FAILED)
        return refuse_response(client, 502, "it closed the connection");
    return read == PROGRESS_DONE;
}

static bool pass_response_body(struct proxy_client *client)
{
    const enum flow flow =
        channel_pump(client->route.channel, client->channel, &client->down.body, client->down.echo);
    if (flow != FLOW_DONE)
        return flow != FLOW_WAITING && proxy_client_fail(client);
    client->http.cut =
        client->down.body.state == BODY_UNTIL_CLOSE && channel_was_cut(client->route.channel);
    if (!client->http.keep_alive)
        return proxy_client_finish(client);
    client->http.responding = client->http.is_head = false;
    client->http.reused = client->http.tunnelled;
    if (client->http.tunnelled)
        return client->up.finished ? serve_tunnelled_http(client) : proxy_client_finish(client);
    route_end(&client->route);
    return proxy_client_enter(client, serve_http, client->proxy->system.request_ms);
}

/* Tells the server when a client that has sent its request hangs up. False if it failed. */
static bool watch_client(struct proxy_client *client)
{
    struct channel *client_side = client->channel;
    if (client_side->in.length > 0 || client_side->ended ||
        channel_fill(client_side) != PROGRESS_FAILED)
        return true;
    channel_end(client->route.channel, true);
    proxy_client_limit_silence(client, client->proxy->system.half_closed_ms);
    return client_side->ended;
}

static bool step_exchange(struct proxy_client *client)
{
    if (client->expired)
        return refuse_response(client, 504, "it timed out");
    if (!client->up.finished) {
        const enum flow flow =
            channel_pump(client->channel, client->route.channel, &client->up.body, NULL);
        if (flow == FLOW_MALFORMED)
            return refuse_request(client, 400, "its chunked body is malformed");
        if (flow == FLOW_SOURCE_FAILED || client->route.channel->out.failed)
            return proxy_client_fail(client);
        /* A server that has stopped reading may still have answered. */
        client->up.finished = flow != FLOW_WAITING;
    }
    if (client->up.finished && !watch_client(client))
        return proxy_client_fail(client);
    return client->http.responding ? pass_response_body(client) : read_response_head(client);
}

static bool start_exchange(struct proxy_client *client, const struct http_request *request)
{
    http_write_request(&client->route.channel->out, request, &client->route.target,
                       http_upstream(client));
    client->up = (struct direction){.body = http_request_body(request)};
    client->http.keep_alive = !request->head.close;
    client->http.upgrade = request->head.upgrade;
    channel_consume(client->channel, client->http.head_length);
    client->step = step_exchange;
    proxy_client_limit_silence(client, client->proxy->system.idle_ms);
    return true;
}

/* False when request rules forbid it, in which case the client has been refused. */
static bool pass_rules(struct proxy_client *client, const struct endpoint *target,
                       const struct http_request *request)
{
    const struct network *network = &client->proxy->network;
    const char *problem = requests_check(network, target, request);
    if (!problem)
        return true;
    char host[ENDPOINT_TEXT_SIZE], text[1024];
    endpoint_format(target, host);
    AUTO_BUF struct buf grant = {0};
    const bool grantable = requests_narrowest_rule(target, request, &grant) && !grant.failed;
    proxy_report_denial(client->proxy, host, REQUESTS_DENIAL_RULE, grantable ? grant.data : NULL);
    snprintf(text, sizeof(text), "sbx blocked a request to %s: %s%s%s%s", host, problem,
             grantable ? "; to allow it, add --allow-host '" : "", buf_text(&grant),
             grantable ? "'" : "");
    refuse(client, 403, text);
    return false;
}

/* The request's head waits at the front of the client's input. It is judged again, since its host
 * may have been granted meanwhile, by a request rule. */
static void on_exchange_opened(struct proxy_client *client, bool success)
{
    if (!success) {
        refuse_route(client);
        return;
    }
    struct http_request request;
    http_parse_request((struct span){client->channel->in.data, client->http.head_length}, &request);
    if (pass_rules(client, &client->route.target, &request))
        start_exchange(client, &request);
}

static void on_tunnel_opened(struct proxy_client *client, bool success)
{
    if (!success) {
        refuse_route(client);
        return;
    }
    channel_consume(client->channel, client->http.head_length);
    buf_puts(&client->channel->out, "HTTP/1.1 200 Connection established\r\n\r\n");
    proxy_client_tunnel(client);
}

static bool is_authorised(const struct proxy *proxy, const struct http_request *request)
{
    AUTO_BUF struct buf password = {0};
    return !proxy->credential ||
           (http_basic_password(request->head.credentials, &password) &&
            proxy_accepts_password(proxy, (struct span){buf_text(&password), password.length}));
}

static bool take_request(struct proxy_client *client, struct span text)
{
    struct http_request request;
    const char *problem = http_parse_request(text, &request);
    client->http.is_head = span_is(request.method, "HEAD");
    if (problem)
        return refuse_request(client, 400, problem);
    if (!is_authorised(client->proxy, &request))
        return refuse_request(client, 407, "it lacks the password that is in $HTTP_PROXY");
    if (span_is(request.method, "TRACE"))
        return refuse_request(client, 405, "TRACE could echo an upstream proxy's password");

    struct endpoint target;
    problem = http_request_target(&request, &target);
    if (!problem && !request.connect && !pass_rules(client, &target, &request))
        return true;
    client->http.head_length = text.length;
    client->opened = request.connect ? on_tunnel_opened : on_exchange_opened;
    return proxy_client_open(client, request.connect ? ROUTE_TUNNEL : ROUTE_HTTP, &target,
                             request.authority, problem);
}

static bool refuse_server(struct proxy_client *client, const struct tls *tls)
{
    char problem[256];
    snprintf(problem, sizeof(problem), "%s: %s",
             tls->untrusted ? "its certificate was refused" : "the TLS handshake failed",
             tls->problem ? tls->problem : "it closed the connection or timed out");
    return refuse_response(client, 502, problem);
}

/* For what is in an inspected tunnel and cannot be judged. */
static bool refuse_tunnelled(struct proxy_client *client, const char *problem)
{
    inspect_report(client, REQUESTS_DENIAL_RULE, NULL);
    return refuse_request(client, 403, problem);
}

static bool take_tunnelled_request(struct proxy_client *client, struct span text)
{
    const struct endpoint *target = &client->route.target;
    const struct tls *tls = client->route.channel->tls;
    struct http_request request;
    const char *problem = http_parse_tunnelled(text, target, tls, &request);
    client->http.is_head = span_is(request.method, "HEAD");
    if (problem)
        return refuse_tunnelled(client, problem);
    if (!pass_rules(client, target, &request))
        return true;
    if (tls && !tls->established)
        return refuse_server(client, tls);

    json_t *secrets = tls ? client->proxy->secrets : NULL;
    const bool has_secret = swap_applies(secrets, target);
    if (has_secret && (span_is(request.method, "TRACE") || span_is(request.method, "TRACK")))
        return refuse_request(client, 405, "TRACE would echo a secret");
    AUTO_BUF struct buf values = {0};
    struct echo *echo = &client->http.echo;
    client->http.carries_secret = swap_request(secrets, target, &request, &values);
    echo_free(echo);
    swap_list_echoes(secrets, target, echo);
    if (values.failed || echo->real.failed || echo->shown.failed)
        return refuse_request(client, 503, "out of memory");
    client->down.echo = has_secret ? echo : NULL;
    client->http.head_length = text.length;
    return start_exchange(client, &request);
}

/* Whether a tunnel's server has closed, or spoken out of turn, while no request was under way. */
static bool has_server_left(const struct proxy_client *client)
{
    struct channel *server = client->route.channel;
    if (server->tls && !server->tls->established)
        return false;
    return server->in.length > 0 || channel_fill(server) == PROGRESS_FAILED ||
           server->in.length > 0 || server->ended;
}

bool serve_tunnelled_http(struct proxy_client *client)
{
    client->http.tunnelled = true;
    return proxy_client_enter(client, serve_http, client->proxy->system.idle_ms);
}

bool serve_http(struct proxy_client *client)
{
    struct channel *client_side = client->channel;
    channel_consume(client_side, span_while(channel_input(client_side), "\r\n"));
    const struct span input = channel_input(client_side);
    if (client->http.tunnelled && !http_may_be_request(input))
        return refuse_tunnelled(client, "only HTTP/1 may pass to this host");
    if (client->http.tunnelled && has_server_left(client))
        return proxy_client_finish(client);
    if (input.length > 0 && !body_is_token(input.data[0]))
        return refuse_request(client, 400, "this proxy speaks plain HTTP and SOCKS5");
    const size_t length = http_head_length(input, &client->http.scanned);
    if ((length ? length : input.length) > HTTP_HEAD_MAX)
        return refuse_request(client, 431, "its head is over 64 KiB");
    if (length > 0)
        return (client->http.tunnelled ? take_tunnelled_request
                                       : take_request)(client, (struct span){input.data, length});

    const enum progress read = client->expired ? PROGRESS_FAILED : channel_fill(client_side);
    if (read != PROGRESS_FAILED)
        return read == PROGRESS_DONE;
    if (input.length > 0)
        return refuse_request(client, client->expired ? 408 : 400, "its head never ended");
    return proxy_client_finish(client);
}
