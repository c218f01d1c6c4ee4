/* All that the RPC layer knows of the rest of the daemon. `main` supplies it. */
#pragma once

#include "src/base/error.h"

#include <jansson.h>

struct call;
struct connection;

/* On success, the method has answered the call or has kept a copy to answer later. On failure, its
 * caller answers with `err`. `params` is borrowed. */
typedef bool rpc_handler(struct call *call, json_t *params, struct error *err);

struct rpc_method {
    const char *name;
    rpc_handler *handle;
};

struct rpc_hooks {
    const struct rpc_method *methods; /* ends with a NULL name */

    /* A client waits to be accepted. True if the daemon leaves it to a successor. */
    bool (*gives_way)(void);

    /* Whether no request may be read for now. Call connections_resume when that ends. */
    bool (*is_paused)(void);

    /* The connection is not congested. Called after every such flush, so it must be cheap. */
    void (*has_room)(struct connection *connection);
    /* The client will send nothing more, but may still be reading. */
    void (*input_ended)(struct connection *connection);
    /* The socket is closed. Calls that are still open must be answered, though no one hears. */
    void (*closed)(struct connection *connection);
    /* Its last call has been answered, and it is about to be freed. Free its `context`. */
    void (*freed)(struct connection *connection);
};
