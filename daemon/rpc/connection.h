/* One client. It is marked closed at once, and freed when its last call has been answered. */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/loop/outbox.h"
#include "daemon/rpc/dispatch.h"
#include "proto/frame.h"

#include <jansson.h>

#define CONNECTION_OUTPUT_MAX (256 * KIB)
#define CONNECTION_ANSWERS_MAX (8 * MIB)
#define CONNECTION_BATCHED_MAX (64 * MIB)
#define CONNECTION_TASKS_MAX 16

struct connection {
    struct link link;
    int fd; /* -1 once closed */
    pid_t peer;
    struct poller *poller;
    struct timer *probe;
    struct deferred_call step;
    struct frame_reader reader;
    struct dispatch dispatch;
    struct outbox outbox;
    struct link stalled; /* of struct later */
    bool at_end;         /* the client has shut its write side */
    bool exhausted;      /* and every frame has been read */
    bool backlog, broken;

    /* Charged and refunded by whatever holds them. */
    size_t calls, tasks;
    size_t batched; /* bytes of answers that wait for the rest of their batches */
    size_t stdin_bytes;
    size_t stdin_overflows; /* notifications that were taken in over the limit */

    /* For jobs/. */
    struct link jobs, queued, turn;
    size_t starting, running;
};

/* Takes over `fd` if it succeeds. */
bool connection_adopt(int fd, pid_t peer);

static inline bool connection_is_open(const struct connection *connection)
{
    return connection->fd >= 0 && !connection->broken;
}

/* Takes over `message`; NULL, for lack of memory, ends the connection. */
void connection_send(struct connection *connection, json_t *message);

/* Follows anything that is appended to the outbox of an open connection. */
void connection_flush(struct connection *connection);

/* Whether commands' output must wait. `deferred` is scheduled once it need not. */
bool connection_is_congested(const struct connection *connection);
void connection_await_room(struct connection *connection, struct deferred_call *deferred);

/* Follows a refund, which may let it read again or be freed. */
void connection_recheck(struct connection *connection);

size_t connection_count(void);
void connections_resume(void);
bool connections_flushed(void);
