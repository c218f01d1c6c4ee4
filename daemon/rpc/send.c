/* Writes to a client, and tells those who produce output when it has fallen behind. */
#include "daemon/rpc/connection.h"

#include "daemon/core/state.h"
#include "daemon/loop/offload.h"
#include "daemon/rpc/budget.h"
#include "proto/rpc-writer.h"
#include "proto/rpc.h"

/* A message that weighs more is written in pieces of this size, as the client reads. */
#define PIECE (128 * KIB)

/* With Content-Length framing, a message is written twice: first only to learn its length. */
enum stage { MEASURING, WRITING, WRITTEN };

struct large_message {
    struct link link;
    json_t *message;
    size_t weight, length;
    enum stage stage;
    struct rpc_writer writer;
    struct outbox following; /* the small messages between this one and the next */
};

static void release_message(struct large_message *large)
{
    offload_release(large->message, large->weight);
    large->message = NULL;
    large->weight = 0;
    memory_trim_soon();
}

static void free_large(struct large_message *large)
{
    release_message(large);
    outbox_free(&large->following);
    list_remove(&large->link);
    free(large);
}

static void write_piece(struct large_message *large, struct buf *out, enum framing framing)
{
    const size_t before = out->length;
    const bool complete = rpc_writer_next(&large->writer, out, PIECE);
    if (large->stage == MEASURING) {
        large->length += out->length - before;
        buf_truncate(out, before);
    }
    if (complete && large->stage == MEASURING) {
        frame_put_opening(out, framing, large->length);
        large->writer = (struct rpc_writer){.message = large->message};
        large->stage = WRITING;
    } else if (complete) {
        frame_put_closing(out, framing);
        release_message(large);
        large->stage = WRITTEN;
    }
}

/* Sends what the socket takes, but at most one new piece. False when the connection is broken. */
static bool send_some(struct connection *connection)
{
    struct outbox *outbox = &connection->outbox;
    if (!outbox_flush(outbox, connection->fd))
        return false;
    struct large_message *large = LIST_FRONT(&connection->large, struct large_message, link);
    if (!large || outbox_size(outbox) > 0)
        return true;
    if (large->stage != WRITTEN) {
        write_piece(large, &outbox->bytes, connection->reader.framing);
        return outbox_flush(outbox, connection->fd);
    }
    if (!outbox_flush(&large->following, connection->fd))
        return false;
    if (outbox_size(&large->following) == 0)
        free_large(large);
    return true;
}

struct outbox *connection_outbox(struct connection *connection)
{
    return list_empty(&connection->large)
               ? &connection->outbox
               : &CONTAINER_OF(connection->large.prev, struct large_message, link)->following;
}

size_t connection_unsent(const struct connection *connection)
{
    size_t size = outbox_size(&connection->outbox);
    LIST_EACH (large, &connection->large, struct large_message, link)
        size += sizeof(*large) + large->weight + outbox_size(&large->following);
    return size;
}

void connection_drop_unsent(struct connection *connection)
{
    outbox_free(&connection->outbox);
    LIST_EACH (large, &connection->large, struct large_message, link)
        free_large(large);
}

static bool enqueue(struct connection *connection, json_t *message)
{
    const enum framing framing = connection->reader.framing;
    const size_t weight = rpc_weigh(message);
    if (weight <= PIECE) {
        rpc_write(&connection_outbox(connection)->bytes, framing, message);
        return true;
    }
    struct large_message *large = malloc(sizeof(*large));
    if (!large)
        return false;
    *large = (struct large_message){.message = json_incref(message),
                                    .weight = weight,
                                    .stage = framing == FRAMING_HEADERS ? MEASURING : WRITING,
                                    .writer.message = message};
    list_append(&connection->large, &large->link);
    return true;
}

void connection_wake_stalled(struct connection *connection)
{
    for (struct link *link; (link = list_pop(&connection->stalled));)
        deferred_schedule(CONTAINER_OF(link, struct deferred_call, link));
    connection->hooks->has_room(connection);
}

void connection_flush(struct connection *connection)
{
    connection->broken |= !send_some(connection);
    if (!connection_is_congested(connection))
        connection_wake_stalled(connection);
    if (connection->broken || connection_unsent(connection) > 0)
        connection_recheck(connection);
}

void connection_send(struct connection *connection, json_t *message)
{
    if (connection_is_open(connection)) {
        if (!message || !enqueue(connection, message))
            connection->outbox.bytes.failed = true;
        connection_flush(connection);
    }
    json_decref(message);
}

bool connection_is_congested(const struct connection *connection)
{
    return connection_is_open(connection) &&
           connection_unsent(connection) >= (budget_is_tight() ? 1 : CONNECTION_OUTPUT_MAX);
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
