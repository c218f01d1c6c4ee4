/* The SOCKS5 server: CONNECT only. */
#include "daemon/proxy/connection.h"

#include "src/net/socks.h"

static bool read_more(struct connection *connection)
{
    enum progress progress = channel_flush(connection->client);
    if (progress == PROGRESS_DONE)
        progress = channel_fill(connection->client);
    if (progress == PROGRESS_FAILED || connection->expired)
        return connection_fail(connection);
    return progress == PROGRESS_DONE;
}

static bool refuse(struct connection *connection, enum socks_reply reply)
{
    socks_write_reply(&connection->client->out, reply);
    return connection_finish(connection);
}

static void on_opened(struct connection *connection, bool success)
{
    static const enum socks_reply replies[] = {
        [ROUTE_FORBIDDEN] = SOCKS_NOT_ALLOWED, [ROUTE_UNREACHABLE] = SOCKS_UNREACHABLE,
        [ROUTE_REFUSED] = SOCKS_REFUSED,       [ROUTE_TIMED_OUT] = SOCKS_TIMED_OUT,
        [ROUTE_BUSY] = SOCKS_FAILED,
    };
    if (!success) {
        refuse(connection, replies[connection->route.failure]);
        return;
    }
    socks_write_reply(&connection->client->out, SOCKS_SUCCEEDED);
    connection_tunnel(connection);
}

static bool step_request(struct connection *connection)
{
    struct socks_message request;
    const ssize_t length = socks_parse_message(channel_input(connection->client), &request);
    if (length == 0)
        return read_more(connection);
    if (length < 0)
        return refuse(connection, SOCKS_BAD_ADDRESS);
    if (request.code != SOCKS_CONNECT)
        return refuse(connection, SOCKS_BAD_COMMAND);
    connection->opened = on_opened;
    connection_open(connection, ROUTE_TUNNEL, &request.target,
                    request.target.literal ? span_of(request.target.host) : request.name,
                    request.problem);
    channel_consume(connection->client, (size_t)length);
    return true;
}

static bool step_login(struct connection *connection)
{
    struct span password;
    const ssize_t length = socks_parse_login(channel_input(connection->client), &password);
    if (length == 0)
        return read_more(connection);
    const bool accepted = length > 0 && proxy_accepts_password(connection->proxy, password);
    socks_write_answer(&connection->client->out, SOCKS_LOGIN_VERSION,
                       accepted ? SOCKS_SUCCEEDED : SOCKS_FAILED);
    if (!accepted)
        return connection_finish(connection);
    channel_consume(connection->client, (size_t)length);
    connection->step = step_request;
    return true;
}

bool serve_socks(struct connection *connection)
{
    struct socks_greeting offer = {0};
    const ssize_t length = socks_parse_greeting(channel_input(connection->client), &offer);
    if (length == 0)
        return read_more(connection);
    enum socks_method method = offer.password ? SOCKS_PASSWORD : SOCKS_NO_METHOD;
    if (offer.anonymous && !connection->proxy->credential)
        method = SOCKS_ANONYMOUS;
    socks_write_answer(&connection->client->out, SOCKS_VERSION, (uint8_t)method);
    if (method == SOCKS_NO_METHOD)
        return connection_finish(connection);
    channel_consume(connection->client, (size_t)length);
    connection->step = method == SOCKS_PASSWORD ? step_login : step_request;
    return true;
}
