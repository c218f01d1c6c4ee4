/* The connection to the daemon, and the requests on it that have no answer yet. */
#pragma once

#include "client/mcp/shell.h"
#include "client/sbx.h"
#include "src/base/list.h"

#include <poll.h>

/* Set `args` and `shell`; zero the rest. */
struct connection {
    const struct args *args;
    const struct shell *shell;
    struct sbx_client *client; /* made by the first request, and again after it is lost */
    json_t *shared;            /* with --persistent, {"sandbox":ID} on this connection */
    bool checked;              /* the daemon has accepted the workspace as it was named */
    struct link requests;
    bool dropping;
    struct sbx_error cause; /* of the dropping */
};

/* Gets each event of a request. The last is a RESULT, parsed as `answer`, or an ERROR, which a lost
 * connection causes too. */
typedef void event_handler(void *owner, const struct sbx_event *event, json_t *answer);

bool connection_open(struct connection *connection, struct sbx_error *error);

/* Takes ownership of `params`; NULL stands for no memory. Returns the request's id, or -1. */
int64_t connection_send(struct connection *connection, const char *method, json_t *params,
                        event_handler *handle, void *owner, struct sbx_error *error);

/* `handle` gets one ERROR, when the present connection ends. False if memory runs out. */
bool connection_await_end(struct connection *connection, event_handler *handle, void *owner);

/* `owner` gets no more events. */
void connection_forget(struct connection *connection, const void *owner);

/* Has connection_advance disconnect, which ends every command and the shared sandbox. */
void connection_drop(struct connection *connection, const struct sbx_error *cause);

/* Hands out what the daemon has sent. False when more may be waiting. */
bool connection_advance(struct connection *connection);
struct pollfd connection_watch(const struct connection *connection);

/* Disconnects without telling the owners of requests. */
void connection_close(struct connection *connection);
