#include "daemon/network/opening.h"

#include "src/net/access.h"
#include "src/net/requests.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* A stage is done when it has named the next one, or has the socket. */
static enum progress go_to(struct opening *opening, enum progress (*stage)(struct opening *))
{
    opening->stage = stage;
    return PROGRESS_DONE;
}

static enum progress stay_failed(struct opening *opening)
{
    (void)opening;
    return PROGRESS_FAILED;
}

PRINTF_LIKE(3, 4)
static enum progress fail(struct opening *opening, enum route_failure failure, const char *format,
                          ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(opening->failure.message, sizeof(opening->failure.message), format, args);
    va_end(args);
    opening->failure.failure = failure;
    opening->stage = stay_failed;
    return PROGRESS_FAILED;
}

static enum progress unreachable(struct opening *opening, enum route_failure failure,
                                 const char *why)
{
    const struct endpoint *target = &opening->target;
    if (!opening->via)
        return fail(opening, failure, "sbx could not reach %s:%u: %s", target->host, target->port,
                    why);
    return fail(opening, failure, "sbx could not reach %s:%u through the upstream proxy %s:%u: %s",
                target->host, target->port, opening->via->endpoint.host,
                opening->via->endpoint.port, why);
}

/* `missing` is the grant that would allow it. */
static enum progress forbid(struct opening *opening, enum access access,
                            const struct endpoint *missing)
{
    char target[ENDPOINT_TEXT_SIZE], host[ENDPOINT_TEXT_SIZE], grant[ENDPOINT_TEXT_SIZE + 8];
    endpoint_format(&opening->target, target);
    endpoint_format(missing, host);
    /* Granting the whole address would let a client dial that, past the name's rules. */
    const bool as_rule = requests_restrict(&opening->proxy->network, &opening->target);
    const char *quote = as_rule ? "'" : "";
    snprintf(grant, sizeof(grant), as_rule ? "HEAD %s/" : "%s", host);
    monitor_report_denial(opening->proxy, target, access_rule(access),
                          access == ACCESS_DENIED ? NULL : grant);
    if (access == ACCESS_DENIED)
        return fail(opening, ROUTE_FORBIDDEN, "sbx blocked %s: %s", target, access_reason(access));
    return fail(opening, ROUTE_FORBIDDEN,
                "sbx blocked %s: %s; to allow it, add --allow-host %s%s%s", target,
                access_reason(access), quote, grant, quote);
}

static enum progress await_connection(struct opening *opening)
{
    int error = 0;
    const enum progress progress = dial_step(opening->dial, &opening->fd, &error);
    if (progress == PROGRESS_WAITING)
        return progress;
    if (progress == PROGRESS_FAILED)
        return unreachable(opening, error == ECONNREFUSED ? ROUTE_REFUSED : ROUTE_UNREACHABLE,
                           strerror(error));
    return go_to(opening, NULL);
}

static const struct endpoint *first_hop(const struct opening *opening)
{
    return opening->via ? &opening->via->endpoint : &opening->target;
}

static enum progress start_dial(struct opening *opening, const struct address *addresses,
                                size_t count)
{
    opening->dial = dial_new(
        opening->proxy, addresses, count, first_hop(opening)->port,
        opening->listener_kind == LISTEN_PUBLISH && opening->proxy->need_socket, opening->waker);
    return opening->dial ? go_to(opening, await_connection)
                         : unreachable(opening, ROUTE_BUSY, "out of memory");
}

static enum progress dial_permitted(struct opening *opening, const struct answer *answer)
{
    struct address permitted[ANSWER_ADDRESSES_MAX];
    size_t count = 0;
    enum access denial = ACCESS_DENIED;
    struct endpoint missing = opening->target;
    for (size_t i = 0; i < answer->count; i++) {
        const enum access access = access_check_address(&opening->proxy->network, &opening->target,
                                                        &answer->addresses[i], answer->own[i]);
        if (access == ACCESS_ALLOWED) {
            permitted[count++] = answer->addresses[i];
        } else if (denial == ACCESS_DENIED) {
            denial = access;
            missing = endpoint_from_address(&answer->addresses[i], opening->target.port);
        }
    }
    return count ? start_dial(opening, permitted, count) : forbid(opening, denial, &missing);
}

static enum progress await_answer(struct opening *opening)
{
    const struct answer *answer = query_answer(opening->query);
    if (!answer)
        return PROGRESS_WAITING;
    if (answer->problem || answer->count == 0)
        return unreachable(opening, ROUTE_UNREACHABLE,
                           answer->problem ? answer->problem : "the name has no address");
    /* The upstream proxy is the user's choice, not the command's, and is usually private. */
    return opening->via ? start_dial(opening, answer->addresses, answer->count)
                        : dial_permitted(opening, answer);
}

static enum progress locate(struct opening *opening)
{
    struct proxy_monitor *proxy = opening->proxy;
    const struct endpoint *hop = first_hop(opening);
    if (hop->literal)
        return start_dial(opening, &hop->address, 1);
    if (endpoint_is_localhost(hop))
        return start_dial(opening, address_loopbacks, COUNT_OF(address_loopbacks));
    opening->query = query_start(proxy->resolver, hop->host, opening->waker);
    return opening->query ? go_to(opening, await_answer)
                          : unreachable(opening, ROUTE_BUSY, "too many look-ups are under way");
}

static enum progress begin(struct opening *opening)
{
    const struct proxy_monitor *proxy = opening->proxy;
    if (opening->listener_kind == LISTEN_PROXY) {
        if (proxy->closed)
            return unreachable(opening, ROUTE_REFUSED, "the sandbox has ended");
        const enum access access = access_check_host(&proxy->network, &opening->target);
        if (access != ACCESS_ALLOWED)
            return forbid(opening, access, &opening->target);
    }
    if (opening->over_limit) {
        char target[ENDPOINT_TEXT_SIZE];
        endpoint_format(&opening->target, target);
        monitor_report_denial(proxy, target, "connection_limit", NULL);
        return unreachable(opening, ROUTE_BUSY, "too many connections are open; close some");
    }
    const struct upstream *upstream =
        opening->plain || opening->target.port == 80 ? &proxy->plain : &proxy->secure;
    if (upstream->kind != UPSTREAM_NONE && !upstream_bypassed(proxy->no_proxy, &opening->target))
        opening->via = upstream;
    return locate(opening);
}

enum progress opening_step(struct opening *opening)
{
    enum progress progress = opening->stage ? PROGRESS_DONE : begin(opening);
    while (progress == PROGRESS_DONE && opening->stage)
        progress = opening->stage(opening);
    return progress;
}

void opening_expire(struct opening *opening)
{
    unreachable(opening, ROUTE_TIMED_OUT,
                opening->stage == await_answer ? "the look-up timed out" : "it timed out");
}

void opening_end(struct opening *opening)
{
    query_release(opening->query);
    dial_close(opening->dial);
}
