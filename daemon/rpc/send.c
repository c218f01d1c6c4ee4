/* Writes to a client, and tells those who produce output when it has fallen behind. */
#include "daemon/rpc/connection.h"

#include "proto/rpc.h"

void connection_wake_stalled(struct connection *connection)
{
    for (struct link *link; (link = list_pop(&connection->stalled));)
        deferred_schedule(CONTAINER_OF(link, struct deferred_call, link));
    connection->hooks->has_room(connection);
}

void connection_flush(struct connection *connection)
{
    connection->broken |= !outbox_flush(&connection->outbox, connection->fd);
    if (!connection_is_congested(connection))
        connection_wake_stalled(connection);
    if (connection->broken || outbox_size(&connection->outbox) > 0)
        connection_recheck(connection);
}

void connection_send(struct connection *connection, json_t *message)
{
    if (connection_is_open(connection)) {
        if (message)
            rpc_write(&connection->outbox.bytes, connection->reader.framing, message);
        else
            connection->outbox.bytes.failed = true;
        connection_flush(connection);
    }
    json_decref(message);
}

bool connection_is_congested(const struct connection *connection)
{
    return connection_is_open(connection) &&
           outbox_size(&connection->outbox) >= CONNECTION_OUTPUT_MAX;
}

void connection_await_room(struct connection *connection, struct deferred_call *deferred)
{
    if (!list_linked(&deferred->link))
        list_append(&connection->stalled, &deferred->link);
}

void connection_recheck(struct connection *connection)
{
    deferred_schedule(&connection->step);
}
