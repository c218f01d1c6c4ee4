/* The SOCKS5 server: CONNECT only. */
#include "daemon/proxy/client.h"

#include "src/net/socks.h"

bool serve_socks_read_more(struct proxy_client *client)
{
    enum progress progress = channel_flush(client->channel);
    if (progress == PROGRESS_DONE)
        progress = channel_fill(client->channel);
    if (progress == PROGRESS_FAILED || client->expired)
        return proxy_client_fail(client);
    return progress == PROGRESS_DONE;
}

static bool refuse(struct proxy_client *client, enum socks_reply reply)
{
    socks_write_reply(&client->channel->out, reply);
    return proxy_client_finish(client);
}

enum socks_reply serve_socks_reply(const struct proxy_client *client, bool success)
{
    static const enum socks_reply replies[] = {
        [ROUTE_FORBIDDEN] = SOCKS_NOT_ALLOWED, [ROUTE_UNREACHABLE] = SOCKS_UNREACHABLE,
        [ROUTE_REFUSED] = SOCKS_REFUSED,       [ROUTE_TIMED_OUT] = SOCKS_TIMED_OUT,
        [ROUTE_BUSY] = SOCKS_FAILED,
    };
    return success ? SOCKS_SUCCEEDED : replies[client->route.failure];
}

static void on_opened(struct proxy_client *client, bool success)
{
    socks_write_reply(&client->channel->out, serve_socks_reply(client, success));
    if (success)
        proxy_client_tunnel(client);
    else
        proxy_client_finish(client);
}

static bool step_request(struct proxy_client *client)
{
    struct socks_message request;
    const ssize_t length = socks_parse_message(channel_input(client->channel), &request);
    if (length == 0)
        return serve_socks_read_more(client);
    if (length < 0)
        return refuse(client, SOCKS_BAD_ADDRESS);
    if (request.code != SOCKS_CONNECT)
        return refuse(client, SOCKS_BAD_COMMAND);
    client->opened = on_opened;
    proxy_client_open(client, ROUTE_TUNNEL, &request.target,
                      request.target.literal ? span_of(request.target.host) : request.name,
                      request.problem);
    channel_consume(client->channel, (size_t)length);
    return true;
}

static bool step_login(struct proxy_client *client)
{
    struct span password;
    const ssize_t length = socks_parse_login(channel_input(client->channel), &password);
    if (length == 0)
        return serve_socks_read_more(client);
    const bool accepted = length > 0 && proxy_accepts_password(client->proxy, password);
    socks_write_answer(&client->channel->out, SOCKS_LOGIN_VERSION,
                       accepted ? SOCKS_SUCCEEDED : SOCKS_FAILED);
    if (!accepted)
        return proxy_client_finish(client);
    channel_consume(client->channel, (size_t)length);
    client->step = step_request;
    return true;
}

bool serve_socks(struct proxy_client *client)
{
    struct socks_greeting offer = {0};
    const ssize_t length = socks_parse_greeting(channel_input(client->channel), &offer);
    if (length == 0)
        return serve_socks_read_more(client);
    enum socks_method method = offer.password ? SOCKS_PASSWORD : SOCKS_NO_METHOD;
    if (offer.anonymous && !client->proxy->credential)
        method = SOCKS_ANONYMOUS;
    socks_write_answer(&client->channel->out, SOCKS_VERSION, (uint8_t)method);
    if (method == SOCKS_NO_METHOD)
        return proxy_client_finish(client);
    channel_consume(client->channel, (size_t)length);
    client->step = method == SOCKS_PASSWORD ? step_login : step_request;
    return true;
}
