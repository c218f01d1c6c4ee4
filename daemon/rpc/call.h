/* A request that waits for its answer. It is a value: copy it to keep it, and answer one copy
 * exactly once. It keeps its connection allocated. */
#pragma once

#include "daemon/rpc/connection.h"

struct batch;

struct call {
    struct connection *connection;
    struct batch *batch; /* or NULL */
    json_t *id;          /* NULL for a notification */
    size_t weight;       /* of its request, which is charged to the connection until the answer */
};

/* Borrows `id`. */
struct call call_begin(struct connection *connection, struct batch *batch, json_t *id,
                       size_t weight);

/* For a request that another limit covers from here on. Call it before copying `call`. */
void call_discharge(struct call *call);

/* Takes over `result`; NULL means that memory ran out. Returns true, for a method's last line. */
bool call_reply(struct call *call, json_t *result);
void call_fail(struct call *call, const struct error *err);

/* Sends a notification that carries the call's id. Takes over `params`. */
void call_notify(const struct call *call, const char *method, json_t *params);

/* A batch's answers go out together, once it is sealed and all its calls are answered. */
struct batch *batch_new(struct connection *connection);
void batch_seal(struct batch *batch);
