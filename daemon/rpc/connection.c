/* Reads a client's requests in turns of TURN_MS, stops reading while it is over a limit, and closes
 * it. */
#include "daemon/rpc/connection.h"

#include "daemon/core/log.h"
#include "daemon/core/state.h"
#include "daemon/rpc/budget.h"
#include "proto/rpc.h"
#include "src/os/fd.h"

#include <errno.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)
#define TURN_MS 2
/* While a client is not being read, only a send shows that it has gone. */
#define PROBE_MS 50

static struct link connections;
static size_t open_count, closed_count;

static bool has_gone(const struct connection *connection)
{
    return fd_send(connection->fd, "", 0, NULL, 0) < 0 && errno != EAGAIN && errno != ENOBUFS;
}

/* A closed connection's calls run to their end, so a client could pile them up by reconnecting. */
static bool closed_ones_hold_much(void)
{
    size_t held = 0;
    LIST_EACH (connection, &connections, struct connection, link)
        held += connection->fd < 0 ? connection->charged : 0;
    return held > CONNECTION_CLOSED_MAX;
}

/* A connection that holds an intake slot may finish its frame, so that the slot comes free. */
static bool is_paused(const struct connection *connection)
{
    const size_t tasks_max = budget_is_tight() ? 1 : CONNECTION_TASKS_MAX;
    const size_t unsent_max = budget_is_tight() ? CONNECTION_OUTPUT_MAX : CONNECTION_ANSWERS_MAX;
    if (connection->dispatch.parsing || connection->hooks->is_paused())
        return true;
    if (connection->intake.state != INTAKE_NONE)
        return connection->intake.state == INTAKE_WAITING;
    if (frame_buffered(&connection->reader) >= INTAKE_SMALL && closed_ones_hold_much())
        return true;
    return connection_unsent(connection) > unsent_max || connection->tasks >= tasks_max ||
           connection->stdin_overflows > 0 || connection->batched > 2 * CONNECTION_BATCHED_MAX;
}

static size_t memory_held(const struct connection *connection)
{
    if (connection->fd < 0)
        return connection->requested;
    return connection->requested +
           (connection->intake.state == INTAKE_HELD ? 0 : connection->reader.bytes.length) +
           connection->dispatch.weight + connection->stdin_bytes + connection->batched +
           connection_unsent(connection);
}

/* Answers cannot be refused once they exist, so the last resort is to close a connection. Its next
 * step calls this again. */
static void enforce_budget(void)
{
    if (budget_used() <= BUDGET_MAX)
        return;
    struct connection *largest = NULL;
    LIST_EACH (connection, &connections, struct connection, link)
        if (connection->fd >= 0 &&
            connection->charged > (largest ? largest->charged : CONNECTION_OUTPUT_MAX))
            largest = connection;
    if (!largest || largest->broken)
        return;
    log_line(LOG_WARNING,
             "closing the connection of process %d, which holds %zu KiB of the %zu MiB that all "
             "clients share; it must read its answers sooner",
             (int)largest->peer, largest->charged / KIB, BUDGET_MAX / MIB);
    largest->broken = true;
    connection_recheck(largest);
}

static void close_socket(struct connection *connection)
{
    poller_close(&connection->poller);
    timer_close(&connection->probe);
    fd_close(&connection->fd);
    if (!connection->dispatch.parsing)
        intake_release(&connection->intake);
    dispatch_end(&connection->dispatch);
    frame_reader_free(&connection->reader);
    connection_drop_unsent(connection);
    open_count--;
    closed_count++;
    connection_wake_stalled(connection);
    connection->hooks->closed(connection);
    memory_trim_soon();
}

static void update_interest(struct connection *connection)
{
    const bool reading = !connection->at_end && !connection->backlog && !is_paused(connection);
    poller_want(connection->poller, (reading ? UV_READABLE : 0) |
                                        (connection_unsent(connection) > 0 ? UV_WRITABLE : 0));
    if (reading || connection->dispatch.parsing)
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

/* Asks for a slot when a frame turns out large, and gives it up if the frame is dropped. */
static void update_intake(struct connection *connection)
{
    struct intake *intake = &connection->intake;
    if (connection->dispatch.parsing || connection->backlog)
        return;
    if (intake_is_overdue(intake) && frame_buffered(&connection->reader) >= INTAKE_SMALL) {
        struct error err;
        error_format(&err, ERROR_LIMIT,
                     "a large frame was unfinished after %d s while others waited for its memory, "
                     "and was skipped; send it again without pausing",
                     INTAKE_PATIENCE_MS / 1000);
        frame_skip(&connection->reader);
        connection_send(connection, rpc_error(json_null(), &err));
    }
    if (frame_buffered(&connection->reader) >= INTAKE_SMALL && !connection->at_end) {
        if (!is_paused(connection))
            intake_request(intake);
    } else if (intake->state != INTAKE_NONE) {
        AUTO_BUF struct buf dropped = {0};
        connection->broken |= !frame_detach(&connection->reader, &dropped);
        intake_release(intake);
    }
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
    update_intake(connection);
    if (!connection->backlog)
        frame_trim(&connection->reader);
}

static void advance(struct connection *connection)
{
    if (connection->fd >= 0) {
        take_frames(connection);
        const bool quiet = connection->calls == 0 && connection_unsent(connection) == 0;
        if (connection->broken || (connection->exhausted && quiet))
            close_socket(connection);
        else
            update_interest(connection);
        if (quiet && !connection->broken)
            outbox_free(&connection->outbox);
    }
    budget_charge(&connection->charged, memory_held(connection));
    enforce_budget();
    if (connection->fd < 0 && connection->calls == 0) {
        connection->hooks->freed(connection);
        list_remove(&connection->step.link);
        list_remove(&connection->link);
        closed_count--;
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
    if ((events & UV_READABLE) && !connection->at_end && !connection->backlog &&
        connection->intake.state != INTAKE_WAITING)
        receive(connection);
    advance(connection);
}

static void on_probe(void *context)
{
    struct connection *connection = context;
    connection->broken |= has_gone(connection);
    if (connection->intake.state == INTAKE_WAITING)
        intake_remind();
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

size_t connection_places_taken(void)
{
    return open_count + closed_count;
}

void connections_resume(void)
{
    LIST_EACH (connection, &connections, struct connection, link)
        connection_recheck(connection);
}

bool connections_flushed(void)
{
    LIST_EACH (connection, &connections, struct connection, link)
        if (connection_is_open(connection) && connection_unsent(connection) > 0)
            return false;
    return true;
}
