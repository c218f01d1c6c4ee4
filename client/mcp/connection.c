/* Connects to the daemon, and routes its events to whoever made each request. */
#include "client/mcp/connection.h"

#include "client/ctl/ctl.h"
#include "client/lib/failure.h"

#include <string.h>

/* So that a flood of output does not keep a cancellation waiting. */
#define EVENTS_PER_POLL 64

/* In place of an id: only the end of the connection is still to come. */
#define AWAITS_END INT64_MIN

struct request {
    struct link link;
    int64_t id;
    event_handler *handle;
    void *owner;
};

static void request_free(struct request *request)
{
    list_remove(&request->link);
    free(request);
}

static void close_client(struct connection *connection)
{
    sbx_close(connection->client);
    json_decref(connection->shared);
    connection->client = NULL;
    connection->shared = NULL;
    connection->dropping = false;
}

/* Without a `cause` the owners of requests are not told. */
static void disconnect(struct connection *connection, const struct sbx_error *cause)
{
    close_client(connection);
    /* An owner may make a request on a new connection, which must be left alone. */
    LIST_EACH (request, &connection->requests, struct request, link)
        request->id = AWAITS_END;
    for (struct request *first; (first = LIST_FRONT(&connection->requests, struct request, link)) &&
                                first->id == AWAITS_END;) {
        AUTO_FREE struct request *request = (struct request *)list_pop(&connection->requests);
        const struct sbx_event event = {.kind = SBX_EVENT_ERROR, .error = cause};
        if (cause)
            request->handle(request->owner, &event, NULL);
    }
}

/* The workspace was resolved at launch. Only the daemon knows whether a command may have planted a
 * symlink on the way, so it is asked once about the path as it was named. */
static bool check_workspace(struct connection *connection, struct sbx_error *error)
{
    const struct shell *shell = connection->shell;
    if (!shell->given || connection->checked)
        return true;
    const char *pinned = ctl_text(shell->sandbox, "workspace");
    AUTO_JSON json_t *params =
        json_pack("{s:s, s:O, s:s}", "mode", ctl_text(shell->sandbox, "mode"), "cwd", shell->given,
                  "command", "true");
    AUTO_JSON json_t *plan = params ? ctl_call(connection->client, "plan", params, error) : NULL;
    size_t i = 0;
    const json_t *path = NULL;
    json_array_foreach (json_object_get(plan, "paths"), i, path)
        connection->checked |= strcmp(ctl_text(path, "rule"), "workspace") == 0 &&
                               strcmp(ctl_text(path, "path"), pinned) == 0;
    if (!params)
        failure_no_memory(error);
    else if (plan && !connection->checked)
        failure_format(error, error_name(ERROR_POLICY_DENIED),
                       "%s no longer leads to %s; restart `sbxctl mcp`",
                       json_string_value(shell->given), pinned);
    return connection->checked;
}

bool connection_open(struct connection *connection, struct sbx_error *error)
{
    if (connection->client)
        return true;
    connection->client = ctl_connect(connection->args, true, error);
    if (connection->client && !check_workspace(connection, error))
        close_client(connection);
    if (connection->client && connection->shell->persistent) {
        connection->shared =
            ctl_call(connection->client, "sandbox.open", connection->shell->sandbox, error);
        if (!connection->shared)
            close_client(connection);
    }
    return connection->client != NULL;
}

int64_t connection_send(struct connection *connection, const char *method, json_t *params,
                        event_handler *handle, void *owner, struct sbx_error *error)
{
    AUTO_JSON json_t *owned = params;
    struct request *request = owned ? malloc(sizeof(*request)) : NULL;
    int64_t id = -1;
    if (!request)
        failure_no_memory(error);
    else if (connection_open(connection, error))
        id = ctl_send(connection->client, method, owned, error);
    if (id < 0) {
        free(request);
        return -1;
    }
    *request = (struct request){.id = id, .handle = handle, .owner = owner};
    list_append(&connection->requests, &request->link);
    return id;
}

bool connection_await_end(struct connection *connection, event_handler *handle, void *owner)
{
    struct request *request = malloc(sizeof(*request));
    if (!request)
        return false;
    *request = (struct request){.id = AWAITS_END, .handle = handle, .owner = owner};
    list_append(&connection->requests, &request->link);
    return true;
}

void connection_forget(struct connection *connection, const void *owner)
{
    LIST_EACH (request, &connection->requests, struct request, link)
        if (request->owner == owner)
            request_free(request);
}

void connection_drop(struct connection *connection, const struct sbx_error *cause)
{
    connection->dropping = true;
    connection->cause = *cause;
}

static void deliver(struct connection *connection, const struct sbx_event *event)
{
    LIST_EACH (request, &connection->requests, struct request, link) {
        if (request->id != event->id)
            continue;
        const bool last = event->kind == SBX_EVENT_RESULT || event->kind == SBX_EVENT_ERROR;
        AUTO_JSON json_t *answer = last ? json_loads(event->json, JSON_ALLOW_NUL, NULL) : NULL;
        if (last && !answer) {
            failure_no_memory(&connection->cause);
            connection->dropping = true;
            return;
        }
        const struct request found = *request;
        if (last)
            request_free(request);
        found.handle(found.owner, event, answer);
        return;
    }
}

bool connection_advance(struct connection *connection)
{
    for (int turn = 0; turn < EVENTS_PER_POLL && connection->client; turn++) {
        const struct sbx_event *event = NULL;
        const int got =
            connection->dropping ? -1 : sbx_next(connection->client, 0, &event, &connection->cause);
        if (got == 0)
            return true;
        if (got > 0)
            deliver(connection, event);
        if (got < 0 || connection->dropping)
            disconnect(connection, &connection->cause);
    }
    return !connection->client;
}

struct pollfd connection_watch(const struct connection *connection)
{
    const struct sbx_client *client = connection->client;
    if (!client)
        return (struct pollfd){.fd = -1};
    return (struct pollfd){sbx_fd(client), sbx_unsent(client) ? POLLIN | POLLOUT : POLLIN, 0};
}

void connection_close(struct connection *connection)
{
    disconnect(connection, NULL);
}
