/* The start of a tunnel to a host that has a secret or request rules: finds out what it carries,
 * and terminates TLS. The requests in it are then served by serve-http.c. */
#include "daemon/proxy/client.h"

#include "daemon/proxy/trust.h"
#include "src/net/requests.h"
#include "src/net/swap.h"

#define TLS_HANDSHAKE_RECORD 0x16

static bool is_restricted(const struct proxy_client *client)
{
    return requests_restrict(&client->proxy->network, &client->route.target);
}

bool inspect_wanted(const struct proxy_client *client)
{
    return client->listener_kind != LISTEN_PUBLISH &&
           (is_restricted(client) || swap_applies(client->proxy->secrets, &client->route.target));
}

void inspect_report(const struct proxy_client *client, const char *rule, const char *grant)
{
    char target[ENDPOINT_TEXT_SIZE];
    endpoint_format(&client->route.target, target);
    proxy_report_denial(client->proxy, target, rule, grant);
}

static bool step_handshakes(struct proxy_client *client)
{
    struct channel *server = client->route.channel;
    const enum progress outer = channel_handshake(server);
    const enum progress inner = channel_handshake(client->channel);
    if (inner == PROGRESS_FAILED) {
        if (client->channel->tls->problem)
            inspect_report(client, "tls_handshake", NULL);
        return proxy_client_finish(client); /* delivers the alert */
    }
    if (inner == PROGRESS_WAITING)
        return client->expired && proxy_client_fail(client);
    if (outer == PROGRESS_WAITING && !client->expired)
        return false;
    /* If the server's handshake failed, the answer to the first request says why. */
    if (server->tls->untrusted)
        inspect_report(client, "server_certificate", NULL);
    return serve_tunnelled_http(client);
}

static bool terminate_tls(struct proxy_client *client)
{
    json_t *settings = client->proxy->tls;
    const struct endpoint *target = &client->route.target;
    if (channel_start_tls(client->route.channel, trust_connect(settings, target))) {
        channel_flush(client->route.channel); /* the server works while the leaf is signed */
        if (channel_start_tls(client->channel, trust_accept(settings, target)))
            return proxy_client_enter(client, step_handshakes, client->proxy->system.opening_ms);
    }
    inspect_report(client, "tls_handshake", NULL);
    return proxy_client_fail(client);
}

/* In TLS and HTTP the client speaks first. In other protocols, such as SMTP, the server may. */
bool inspect_tunnel(struct proxy_client *client)
{
    struct channel *client_side = client->channel, *server = client->route.channel;
    if (client->expired || channel_flush(client_side) == PROGRESS_FAILED)
        return proxy_client_fail(client);
    if (client_side->in.length == 0 && server->in.length == 0) {
        enum progress read = channel_fill(client_side);
        if (read == PROGRESS_WAITING)
            read = channel_fill(server);
        if (read != PROGRESS_FAILED)
            return read == PROGRESS_DONE;
        if (!client_side->ended && !server->ended)
            return proxy_client_fail(client);
        return is_restricted(client) ? proxy_client_finish(client) : proxy_client_join(client);
    }
    if (server->in.length == 0 && client_side->in.data[0] == TLS_HANDSHAKE_RECORD)
        return terminate_tls(client);
    if (!is_restricted(client))
        return proxy_client_join(client);
    if (server->in.length == 0)
        return serve_tunnelled_http(client);
    inspect_report(client, REQUESTS_DENIAL_RULE, NULL);
    return proxy_client_fail(client);
}
