/* Reads a client's requests in turns of TURN_MS, stops reading while it is over a limit, and closes
 * it. */
#include "daemon/rpc/connection.h"

#include "daemon/core/state.h"
#include "proto/rpc.h"
#include "src/os/fd.h"

#include <errno.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)
#define TURN_MS 2
/* While a client is not being read, only a send shows that it has gone. */
#define PROBE_MS 50

static struct link connections;
static size_t open_count;

static bool has_gone(const struct connection *connection)
{
    return fd_send(connection->fd, "", 0, NULL, 0) < 0 && errno != EAGAIN && errno != ENOBUFS;
}

static bool is_paused(const struct connection *connection)
{
    return outbox_size(&connection->outbox) > CONNECTION_ANSWERS_MAX ||
           connection->tasks >= CONNECTION_TASKS_MAX || connection->stdin_overflows > 0 ||
           connection->batched > 2 * CONNECTION_BATCHED_MAX || connection->hooks->is_paused();
}

static void close_socket(struct connection *connection)
{
    poller_close(&connection->poller);
    timer_close(&connection->probe);
    fd_close(&connection->fd);
    dispatch_end(&connection->dispatch);
    frame_reader_free(&connection->reader);
    outbox_free(&connection->outbox);
    open_count--;
    connection_wake_stalled(connection);
    connection->hooks->closed(connection);
    memory_trim_soon();
}

static void update_interest(struct connection *connection)
{
    const bool reading = !connection->at_end && !connection->backlog && !is_paused(connection);
    poller_want(connection->poller, (reading ? UV_READABLE : 0) |
                                        (outbox_size(&connection->outbox) > 0 ? UV_WRITABLE : 0));
    if (reading)
        timer_clear(connection->probe);
    else if (!timer_is_set(connection->probe))
        timer_set(connection->probe, PROBE_MS);
}

static void finish_reading(struct connection *connection)
{
    connection->at_end = connection->exhausted = true;
    connection->broken |= has_gone(connection);
    connection->hooks->input_ended(connection);
}

/* Handles the next frame, if one is complete. Returns whether another may follow it. */
static bool take_frame(struct connection *connection)
{
    const char *frame = NULL;
    size_t length = 0;
    struct error err;
    const enum frame_status status =
        frame_next(&connection->reader, connection->at_end, &frame, &length, &err);
    if (status == FRAME_READY)
        dispatch_frame(connection, frame, length);
    else if (status != FRAME_INCOMPLETE)
        connection_send(connection, rpc_error(json_null(), &err));
    if (status == FRAME_BROKEN || (status == FRAME_INCOMPLETE && connection->at_end))
        finish_reading(connection);
    return status == FRAME_READY || status == FRAME_SKIPPED;
}

static void take_frames(struct connection *connection)
{
    const uint64_t end = event_now_ms() + TURN_MS;
    while (connection->backlog && !connection->broken && !is_paused(connection)) {
        if (event_now_ms() >= end) {
            deferred_schedule(&connection->step);
            return;
        }
        connection->backlog = dispatch_next(connection) || take_frame(connection);
    }
    if (!connection->backlog)
        frame_trim(&connection->reader);
}

static void advance(struct connection *connection)
{
    if (connection->fd >= 0) {
        take_frames(connection);
        const bool quiet = connection->calls == 0 && outbox_size(&connection->outbox) == 0;
        if (connection->broken || (connection->exhausted && quiet))
            close_socket(connection);
        else
            update_interest(connection);
        if (quiet && !connection->broken)
            outbox_free(&connection->outbox);
    }
    if (connection->fd < 0 && connection->calls == 0) {
        connection->hooks->freed(connection);
        list_remove(&connection->step.link);
        list_remove(&connection->link);
        free(connection);
    }
}

static void on_step(struct deferred_call *deferred)
{
    advance(CONTAINER_OF(deferred, struct connection, step));
}

static void receive(struct connection *connection)
{
    char *room = frame_reserve(&connection->reader, READ_SIZE);
    const ssize_t got = room ? read(connection->fd, room, READ_SIZE) : -1;
    if (got < 0) {
        connection->broken |= !room || (errno != EAGAIN && errno != EINTR);
        return;
    }
    frame_commit(&connection->reader, (size_t)got);
    connection->at_end = got == 0;
    connection->backlog = true;
}

static void on_ready(void *context, int events)
{
    struct connection *connection = context;
    if (events & UV_WRITABLE)
        connection_flush(connection);
    if ((events & UV_READABLE) && !connection->at_end && !connection->backlog)
        receive(connection);
    advance(connection);
}

static void on_probe(void *context)
{
    struct connection *connection = context;
    connection->broken |= has_gone(connection);
    advance(connection);
}

bool connection_adopt(int fd, pid_t peer, const struct rpc_hooks *hooks)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    if (!connection)
        return false;
    connection->poller = poller_new(fd, on_ready, connection);
    connection->probe = timer_new(on_probe, connection);
    if (!connection->poller || !connection->probe) {
        poller_close(&connection->poller);
        timer_close(&connection->probe);
        free(connection);
        return false;
    }
    connection->hooks = hooks;
    connection->fd = fd;
    connection->peer = peer;
    connection->step.run = on_step;
    list_append(&connections, &connection->link);
    open_count++;
    update_interest(connection);
    return true;
}

size_t connection_count(void)
{
    return open_count;
}

void connections_resume(void)
{
    LIST_EACH (connection, &connections, struct connection, link)
        connection_recheck(connection);
}

bool connections_flushed(void)
{
    LIST_EACH (connection, &connections, struct connection, link)
        if (connection_is_open(connection) && outbox_size(&connection->outbox) > 0)
            return false;
    return true;
}
