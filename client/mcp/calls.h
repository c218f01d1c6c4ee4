/* The tool calls in flight, and the connection to the daemon that runs them. */
#pragma once

#include "client/mcp/reply.h"
#include "client/mcp/shell.h"
#include "src/base/list.h"

#include <poll.h>

#define CALLS_MAX 256

/* Set `args` and `shell`; zero the rest. */
struct calls {
    const struct args *args;
    const struct shell *shell;
    struct sbx_client *client; /* made by the first call, and again after it is lost */
    json_t *shared;            /* with --persistent, {"sandbox":ID} on this connection */
    bool checked;              /* the daemon has accepted the workspace as it was named */
    struct link running;
    size_t count;
};

/* Answers now or later. `token` is the request's progress token, or NULL. */
void calls_start(struct calls *calls, const struct reply *reply, json_t *arguments, json_t *token);

/* Ends the command of request `id`, if there is one. That request gets no answer. */
void calls_cancel(struct calls *calls, const json_t *id);

/* Handles what the daemon has sent, and sends the progress that is due. Returns how long the
 * caller may wait on `*watch` before calling again, as a timeout for poll(). */
int calls_advance(struct calls *calls, struct pollfd *watch);

/* Ends every command, unanswered. */
void calls_free(struct calls *calls);
