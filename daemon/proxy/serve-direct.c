/* Serves the look-ups and connections that sbx-init brings for clients that ignore the proxy. Any
 * command could send the same bytes, so they get no more trust than a SOCKS request. */
#include "daemon/proxy/client.h"

#include "src/net/access.h"
#include "src/net/direct.h"
#include "src/net/socks.h"

static bool look_up(struct proxy_client *client, const struct endpoint *name)
{
    struct proxy *proxy = client->proxy;
    const enum access access = access_check_name(&proxy->network, name);
    struct direct_answer answer = {.verdict = DIRECT_NOT_GRANTED};
    if (name->literal) {
        if (access_check_host(&proxy->network, name) == ACCESS_ALLOWED)
            answer = (struct direct_answer){DIRECT_FOUND, name->address};
    } else if (access == ACCESS_DENIED) {
        proxy_report_denial(proxy, name->host, access_rule(access), NULL);
        answer.verdict = DIRECT_DENIED;
    } else if (access == ACCESS_ALLOWED) {
        const bool found = direct_address_of(&proxy->names, name->host, &answer.address);
        answer.verdict = found ? DIRECT_FOUND : DIRECT_FAILED;
    }
    buf_append(&client->channel->out, &answer, sizeof(answer));
    return proxy_client_finish(client);
}

static void on_opened(struct proxy_client *client, bool success)
{
    buf_putc(&client->channel->out, (char)serve_socks_reply(client, success));
    if (success)
        proxy_client_tunnel(client);
    else
        proxy_client_finish(client);
}

static void on_opened_later(struct proxy_client *client, bool success)
{
    if (success)
        proxy_client_tunnel(client);
    else
        proxy_client_fail(client);
}

static void open_route(struct proxy_client *client, struct endpoint target)
{
    const struct proxy *proxy = client->proxy;
    const char *problem = NULL;
    if (target.literal && direct_is_invented(&target.address)) {
        const char *name = direct_name_of(&proxy->names, &target.address);
        const uint16_t port = target.port;
        if (name)
            problem = endpoint_parse_host(span_of(name), &target);
        target.port = port;
    }
    client->opened = on_opened;
    proxy_client_open(client, ROUTE_TUNNEL, &target, span_of(target.host), problem);
}

bool serve_direct(struct proxy_client *client)
{
    const struct span input = channel_input(client->channel);
    const uint8_t kind = (uint8_t)input.data[0];
    struct socks_message request;
    const ssize_t length = socks_parse_message(span_from(input, 1), &request);
    if (length == 0)
        return serve_socks_read_more(client);
    /* Where there is a password there is no sbx-init to ask. */
    if (length < 0 || request.problem || client->proxy->credential)
        return proxy_client_fail(client);
    channel_consume(client->channel, 1 + (size_t)length);
    if (kind == DIRECT_LOOK_UP)
        return look_up(client, &request.target);

    open_route(client, request.target);
    /* A refusal comes at once, so even a client that must not block can wait for it. */
    if (kind == DIRECT_CONNECT ||
        access_check_host(&client->proxy->network, &client->route.target) != ACCESS_ALLOWED)
        return true;
    client->opened = on_opened_later;
    buf_putc(&client->channel->out, SOCKS_SUCCEEDED);
    return channel_flush(client->channel) != PROGRESS_FAILED || proxy_client_fail(client);
}
