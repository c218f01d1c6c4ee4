/* One client's connection. It is marked closed at once, and freed when its last call has been
 * answered. For the loop only. */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/loop/outbox.h"
#include "daemon/rpc/dispatch.h"
#include "daemon/rpc/hooks.h"
#include "daemon/rpc/intake.h"
#include "proto/frame.h"

#include <jansson.h>

#define CONNECTION_OUTPUT_MAX (256 * KIB) /* unsent bytes at which commands' output waits */
#define CONNECTION_ANSWERS_MAX (8 * MIB)  /* unsent bytes at which requests are not read */
#define CONNECTION_BATCHED_MAX (64 * MIB) /* answers that wait for the rest of their batches */
#define CONNECTION_CLOSED_MAX (32 * MIB)  /* held by closed ones, at which large frames wait */
#define CONNECTION_TASKS_MAX 16           /* calls on workers at which requests are not read */

struct connection {
    const struct rpc_hooks *hooks;
    void *context; /* for the hooks; NULL at first */
    pid_t peer;

    /* Whoever raises one of these lowers it again. Each can stop the reading of requests. */
    size_t tasks;           /* calls that are on a worker, other than jobs */
    size_t stdin_bytes;     /* of `write` calls, not yet taken by a command */
    size_t stdin_overflows; /* `write` notifications that were accepted over that limit */

    struct frame_reader reader;

    /* The rest is private to this folder. */
    struct link link;
    int fd; /* -1 once closed */
    struct poller *poller;
    struct timer *probe;
    struct deferred_call step;
    struct dispatch dispatch;
    struct intake intake;
    struct outbox outbox;
    struct link large;   /* large messages, which follow the outbox */
    size_t charged;      /* against the budget */
    struct link stalled; /* deferred calls that wait for room in the outbox */
    size_t calls;        /* not yet answered */
    size_t requested;    /* bytes that those calls weigh */
    size_t batched;      /* bytes, against CONNECTION_BATCHED_MAX */
    bool at_end;         /* the client has shut its write side */
    bool exhausted;      /* and every frame has been read */
    bool backlog;        /* `reader` or `dispatch` may hold more requests */
    bool broken;         /* it closes at its next step */
};

/* connection.c: reading requests, and the connection's life. */

/* Takes over `fd` if it succeeds. `hooks` must outlive the connection. */
bool connection_adopt(int fd, pid_t peer, const struct rpc_hooks *hooks);

size_t connection_count(void);        /* of open ones */
size_t connection_places_taken(void); /* also by closed ones whose calls still run */

/* Has every connection check again whether it may read. */
void connections_resume(void);

/* Whether no open connection has unsent bytes. */
bool connections_flushed(void);

/* send.c: writing to the client. */

static inline bool connection_is_open(const struct connection *connection)
{
    return connection->fd >= 0 && !connection->broken;
}

/* Takes over `message`; NULL, for lack of memory, ends the connection. */
void connection_send(struct connection *connection, json_t *message);

/* Where to append what is sent next, on an open connection. Call connection_flush afterwards. */
struct outbox *connection_outbox(struct connection *connection);
void connection_flush(struct connection *connection);

/* The memory that unsent messages take; 0 only if there are none. */
size_t connection_unsent(const struct connection *connection);
void connection_drop_unsent(struct connection *connection);

/* Whether commands' output must wait for the client to read. */
bool connection_is_congested(const struct connection *connection);

/* Schedules `deferred` once the connection is no longer congested, or is closed. */
void connection_await_room(struct connection *connection, struct deferred_call *deferred);
void connection_wake_stalled(struct connection *connection);

/* Call after lowering one of its counts, which may let it read again or be freed. */
void connection_recheck(struct connection *connection);
