/* The SOCKS5 server: CONNECT only. */
#include "daemon/proxy/guest.h"

#include "src/net/socks.h"

static bool read_more(struct guest *guest)
{
    enum progress progress = channel_flush(guest->client);
    if (progress == PROGRESS_DONE)
        progress = channel_fill(guest->client);
    if (progress == PROGRESS_FAILED || guest->expired)
        return guest_fail(guest);
    return progress == PROGRESS_DONE;
}

static bool refuse(struct guest *guest, enum socks_reply reply)
{
    socks_write_reply(&guest->client->out, reply);
    return guest_finish(guest);
}

static void on_opened(struct guest *guest, bool success)
{
    static const enum socks_reply replies[] = {
        [ROUTE_FORBIDDEN] = SOCKS_NOT_ALLOWED, [ROUTE_UNREACHABLE] = SOCKS_UNREACHABLE,
        [ROUTE_REFUSED] = SOCKS_REFUSED,       [ROUTE_TIMED_OUT] = SOCKS_TIMED_OUT,
        [ROUTE_BUSY] = SOCKS_FAILED,
    };
    if (!success) {
        refuse(guest, replies[guest->route.failure]);
        return;
    }
    socks_write_reply(&guest->client->out, SOCKS_SUCCEEDED);
    guest_tunnel(guest);
}

static bool step_request(struct guest *guest)
{
    struct socks_message request;
    const ssize_t length = socks_parse_message(channel_input(guest->client), &request);
    if (length == 0)
        return read_more(guest);
    if (length < 0)
        return refuse(guest, SOCKS_BAD_ADDRESS);
    if (request.code != SOCKS_CONNECT)
        return refuse(guest, SOCKS_BAD_COMMAND);
    guest->opened = on_opened;
    guest_open(guest, ROUTE_TUNNEL, &request.target,
               request.target.literal ? span_of(request.target.host) : request.name,
               request.problem);
    channel_consume(guest->client, (size_t)length);
    return true;
}

static bool step_login(struct guest *guest)
{
    struct span password;
    const ssize_t length = socks_parse_login(channel_input(guest->client), &password);
    if (length == 0)
        return read_more(guest);
    const bool accepted = length > 0 && proxy_accepts_password(guest->proxy, password);
    socks_write_answer(&guest->client->out, SOCKS_LOGIN_VERSION,
                       accepted ? SOCKS_SUCCEEDED : SOCKS_FAILED);
    if (!accepted)
        return guest_finish(guest);
    channel_consume(guest->client, (size_t)length);
    guest->step = step_request;
    return true;
}

bool serve_socks(struct guest *guest)
{
    struct socks_greeting offer = {0};
    const ssize_t length = socks_parse_greeting(channel_input(guest->client), &offer);
    if (length == 0)
        return read_more(guest);
    enum socks_method method = offer.password ? SOCKS_PASSWORD : SOCKS_NO_METHOD;
    if (offer.anonymous && !guest->proxy->credential)
        method = SOCKS_ANONYMOUS;
    socks_write_answer(&guest->client->out, SOCKS_VERSION, (uint8_t)method);
    if (method == SOCKS_NO_METHOD)
        return guest_finish(guest);
    channel_consume(guest->client, (size_t)length);
    guest->step = method == SOCKS_PASSWORD ? step_login : step_request;
    return true;
}
