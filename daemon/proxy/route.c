#include "daemon/proxy/route.h"

#include "src/net/access.h"
#include "src/net/http.h"
#include "src/net/socks.h"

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

static enum progress greet_upstream(struct route *route)
{
    if (route->via && route->via->kind == UPSTREAM_SOCKS) {
        socks_write_greeting(&route->channel->out, route->via);
        return go_to(route, read_socks_method);
    }
    if (!route->via || route->kind == ROUTE_HTTP)
        return go_to(route, NULL);
    http_write_connect(&route->channel->out, &route->target, route->via);
    return go_to(route, read_http_answer);
}

static enum progress await_daemon(struct route *route)
{
    (void)route;
    return PROGRESS_WAITING;
}

static enum progress begin(struct route *route)
{
    struct proxy_wish wish = {.plain = route->kind == ROUTE_HTTP};
    endpoint_format(&route->target, wish.target);
    proxy_send(route->proxy, PROXY_OPEN, route->client, &wish, sizeof(wish));
    return go_to(route, await_daemon);
}

void route_answer(struct route *route, struct report *report)
{
    struct proxy_failure failed;
    if (route->stage != await_daemon)
        return;
    if (report->header.type == PROXY_FAILED && report_read(report, &failed, sizeof(failed)))
        fail(route, (enum route_failure)failed.failure, "%s", failed.message);
    else if (report->fd_count != 1 ||
             (report->header.length > 0 &&
              !((route->via = calloc(1, sizeof(*route->via))) &&
                report_read(report, route->via, sizeof(*route->via)))) ||
             !(route->channel = channel_new(fd_take(&report->fds[0]), route->waker)))
        unreachable(route, ROUTE_BUSY, "out of memory");
    else
        go_to(route, greet_upstream);
    waker_wake(route->waker);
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

/* Only the daemon knows what took so long. */
void route_expire(struct route *route)
{
    if (route->stage != await_daemon && route->stage != stay_failed)
        unreachable(route, ROUTE_TIMED_OUT, "it timed out");
    else if (route->stage == await_daemon && !route->expiring)
        proxy_send(route->proxy, PROXY_EXPIRE, route->client, NULL, 0);
    route->expiring = true;
}

void route_end(struct route *route)
{
    channel_close(&route->channel);
    free(route->via);
    route->via = NULL;
    route->stage = stay_failed;
}
