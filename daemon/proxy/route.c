/* The stages of a route: checking the rules, looking up, dialling, and the handshake with an
 * upstream proxy. */
#include "daemon/proxy/route.h"

#include "src/net/access.h"
#include "src/net/http.h"
#include "src/net/requests.h"
#include "src/net/socks.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define SHOWN_HOST_SIZE 300

/* A stage is done when it has named the next one, or left the channel ready for use. */
static enum progress go_to(struct route *route, enum progress (*stage)(struct route *))
{
    route->stage = stage;
    return PROGRESS_DONE;
}

static enum progress stay_failed(struct route *route)
{
    (void)route;
    return PROGRESS_FAILED;
}

PRINTF_LIKE(3, 4)
static enum progress fail(struct route *route, enum route_failure failure, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(route->message, sizeof(route->message), format, args);
    va_end(args);
    route->failure = failure;
    route->stage = stay_failed;
    return PROGRESS_FAILED;
}

static enum progress unreachable(struct route *route, enum route_failure failure, const char *why)
{
    const struct endpoint *target = &route->target;
    if (!route->via)
        return fail(route, failure, "sbx could not reach %s:%u: %s", target->host, target->port,
                    why);
    return fail(route, failure, "sbx could not reach %s:%u through the upstream proxy %s:%u: %s",
                target->host, target->port, route->via->endpoint.host, route->via->endpoint.port,
                why);
}

/* `missing` is the grant that would allow it. */
static enum progress forbid(struct route *route, enum access access, const struct endpoint *missing)
{
    char target[ENDPOINT_TEXT_SIZE], grant[ENDPOINT_TEXT_SIZE];
    endpoint_format(&route->target, target);
    endpoint_format(missing, grant);
    proxy_report_denial(route->proxy, target, access_rule(access),
                        access == ACCESS_DENIED ? NULL : grant);
    if (access == ACCESS_DENIED)
        return fail(route, ROUTE_FORBIDDEN, "sbx blocked %s: %s", target, access_reason(access));
    return fail(route, ROUTE_FORBIDDEN, "sbx blocked %s: %s; to allow it, add --allow-host %s",
                target, access_reason(access), grant);
}

/* Sends what is queued for the upstream proxy and reads more, then runs the stage again. */
static enum progress converse(struct route *route)
{
    enum progress progress = channel_flush(route->channel);
    if (progress == PROGRESS_DONE)
        progress = channel_fill(route->channel);
    if (progress == PROGRESS_FAILED)
        return unreachable(route, ROUTE_UNREACHABLE, "it closed the connection");
    return progress;
}

static enum progress read_http_answer(struct route *route)
{
    const struct span input = channel_input(route->channel);
    const size_t length = http_head_length(input, &route->scanned);
    if (length == 0 && input.length < HTTP_HEAD_MAX)
        return converse(route);
    struct http_response response;
    if (http_parse_response((struct span){input.data, length}, &response))
        return unreachable(route, ROUTE_UNREACHABLE, "its answer is not HTTP");
    if (response.status / 100 != 2) {
        char why[96];
        snprintf(why, sizeof(why), "it answered %u%s", response.status,
                 response.status == 407 ? "; check the user and password in its URL" : "");
        return unreachable(route, ROUTE_UNREACHABLE, why);
    }
    channel_consume(route->channel, length);
    return go_to(route, NULL);
}

static enum progress read_socks_reply(struct route *route)
{
    struct socks_message reply;
    const ssize_t length = socks_parse_message(channel_input(route->channel), &reply);
    if (length == 0)
        return converse(route);
    if (length < 0 || reply.code != SOCKS_SUCCEEDED)
        return unreachable(route, ROUTE_UNREACHABLE, "it refused the request");
    channel_consume(route->channel, (size_t)length);
    return go_to(route, NULL);
}

static enum progress send_socks_request(struct route *route)
{
    socks_write_connect(&route->channel->out, &route->target);
    return go_to(route, read_socks_reply);
}

static enum progress read_socks_login(struct route *route)
{
    if (route->channel->in.length < 2)
        return converse(route);
    if (route->channel->in.data[1] != SOCKS_SUCCEEDED)
        return unreachable(route, ROUTE_UNREACHABLE, "it refused the user and password in its URL");
    channel_consume(route->channel, 2);
    return send_socks_request(route);
}

static enum progress read_socks_method(struct route *route)
{
    if (route->channel->in.length < 2)
        return converse(route);
    const char version = route->channel->in.data[0], method = route->channel->in.data[1];
    channel_consume(route->channel, 2);
    if (version != SOCKS_VERSION)
        return unreachable(route, ROUTE_UNREACHABLE, "its answer is not SOCKS5");
    if (method == SOCKS_ANONYMOUS)
        return send_socks_request(route);
    if (method != SOCKS_PASSWORD || !route->via->authenticates)
        return unreachable(route, ROUTE_UNREACHABLE, "it wants credentials that its URL lacks");
    socks_write_login(&route->channel->out, route->via);
    return go_to(route, read_socks_login);
}

static enum progress await_connection(struct route *route)
{
    int error = 0;
    const enum progress progress = dial_step(route->dial, &route->channel, &error);
    if (progress == PROGRESS_WAITING)
        return progress;
    if (progress == PROGRESS_FAILED)
        return unreachable(route, error == ECONNREFUSED ? ROUTE_REFUSED : ROUTE_UNREACHABLE,
                           strerror(error));
    dial_close(route->dial);
    route->dial = NULL;

    if (route->via && route->via->kind == UPSTREAM_SOCKS) {
        socks_write_greeting(&route->channel->out, route->via);
        return go_to(route, read_socks_method);
    }
    if (!route->via || route->kind == ROUTE_HTTP)
        return go_to(route, NULL);
    http_write_connect(&route->channel->out, &route->target, route->via);
    return go_to(route, read_http_answer);
}

static const struct endpoint *first_hop(const struct route *route)
{
    return route->via ? &route->via->endpoint : &route->target;
}

static enum progress start_dial(struct route *route, const struct address *addresses, size_t count)
{
    route->dial = dial_new(route->proxy, addresses, count, first_hop(route)->port,
                           route->kind == ROUTE_INWARD, route->waker);
    return route->dial ? go_to(route, await_connection)
                       : unreachable(route, ROUTE_BUSY, "out of memory");
}

static enum progress dial_permitted(struct route *route, const struct answer *answer)
{
    struct address permitted[ANSWER_ADDRESSES_MAX];
    size_t count = 0;
    enum access denial = ACCESS_DENIED;
    struct endpoint missing = route->target;
    for (size_t i = 0; i < answer->count; i++) {
        const enum access access = access_check_address(
            &route->proxy->network, &answer->addresses[i], route->target.port, answer->own[i]);
        if (access == ACCESS_ALLOWED) {
            permitted[count++] = answer->addresses[i];
        } else if (denial == ACCESS_DENIED) {
            denial = access;
            missing = endpoint_from_address(&answer->addresses[i], route->target.port);
        }
    }
    return count ? start_dial(route, permitted, count) : forbid(route, denial, &missing);
}

static enum progress await_answer(struct route *route)
{
    const struct answer *answer = query_answer(route->query);
    if (!answer)
        return PROGRESS_WAITING;
    if (answer->problem || answer->count == 0)
        return unreachable(route, ROUTE_UNREACHABLE,
                           answer->problem ? answer->problem : "the name has no address");
    /* The upstream proxy is the user's choice, not the command's, and is usually private. */
    return route->via ? start_dial(route, answer->addresses, answer->count)
                      : dial_permitted(route, answer);
}

static enum progress locate(struct route *route)
{
    struct proxy *proxy = route->proxy;
    const struct endpoint *hop = first_hop(route);
    if (hop->literal)
        return start_dial(route, &hop->address, 1);
    if (endpoint_is_localhost(hop))
        return start_dial(route, address_loopbacks, COUNT_OF(address_loopbacks));
    route->query = query_start(proxy->resolver, hop->host, route->waker);
    return route->query ? go_to(route, await_answer)
                        : unreachable(route, ROUTE_BUSY, "too many look-ups are under way");
}

static enum progress begin(struct route *route)
{
    const struct proxy *proxy = route->proxy;
    if (route->kind == ROUTE_TUNNEL || route->kind == ROUTE_HTTP) {
        const enum access access = access_check_host(&proxy->network, &route->target);
        if (access != ACCESS_ALLOWED)
            return forbid(route, access, &route->target);
        if (requests_restrict(&proxy->network, &route->target))
            return fail(route, ROUTE_FORBIDDEN, "sbx blocked %s: its requests cannot be judged",
                        route->target.host);
    }
    if (route->over_limit) {
        char target[ENDPOINT_TEXT_SIZE];
        endpoint_format(&route->target, target);
        proxy_report_denial(proxy, target, "connection_limit", NULL);
        return unreachable(route, ROUTE_BUSY, "too many connections are open; close some");
    }
    const struct upstream *upstream =
        route->kind == ROUTE_HTTP || route->target.port == 80 ? &proxy->plain : &proxy->secure;
    if (upstream->kind != UPSTREAM_NONE && !upstream_bypassed(proxy->no_proxy, &route->target))
        route->via = upstream;
    return locate(route);
}

enum progress route_step(struct route *route)
{
    enum progress progress = route->stage || route->channel ? PROGRESS_DONE : begin(route);
    while (progress == PROGRESS_DONE && route->stage)
        progress = route->stage(route);
    return progress;
}

static void show_host(struct span host, char shown[SHOWN_HOST_SIZE])
{
    /* User-info may hold a password, and denials are logged. */
    size_t length = 0;
    while (span_until(host, "@") < host.length) {
        span_cut(&host, "@");
        length = (size_t)snprintf(shown, SHOWN_HOST_SIZE, "...@");
    }
    for (size_t i = 0; i < host.length && length + sizeof("\\xff") <= SHOWN_HOST_SIZE; i++) {
        const unsigned char c = (unsigned char)host.data[i];
        if (c > ' ' && c < 0x7f && c != '\\')
            shown[length++] = (char)c;
        else
            length += (size_t)snprintf(shown + length, SHOWN_HOST_SIZE - length, "\\x%02x", c);
    }
    shown[length] = '\0';
}

void route_reject(struct route *route, struct span host, const char *problem)
{
    char shown[SHOWN_HOST_SIZE];
    show_host(host, shown);
    proxy_report_denial(route->proxy, shown, access_rule(ACCESS_MALFORMED), NULL);
    fail(route, ROUTE_FORBIDDEN, "sbx blocked \"%s\": %s", shown, problem);
}

void route_expire(struct route *route)
{
    unreachable(route, ROUTE_TIMED_OUT,
                route->stage == await_answer ? "the look-up timed out" : "it timed out");
}

void route_end(struct route *route)
{
    query_release(route->query);
    dial_close(route->dial);
    channel_close(&route->channel);
    route->query = NULL;
    route->dial = NULL;
}
