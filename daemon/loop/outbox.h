/* Bytes and descriptors that wait for a non-blocking Unix socket. Zeroed, it is empty. */
#pragma once

#include "src/base/buf.h"
#include "src/base/list.h"

#define OUTBOX_FDS_MAX 3

struct outbox {
    struct buf bytes; /* append here */
    size_t sent;
    struct link queued_fds;
    size_t queued_count; /* of descriptors */
};

/* Takes over descriptors, to travel with the next byte that is appended. */
void outbox_attach(struct outbox *outbox, const int *fds, size_t count);

static inline size_t outbox_size(const struct outbox *outbox)
{
    return outbox->bytes.length - outbox->sent;
}

/* Sends what the socket will take. False when it is broken, or memory ran out. */
bool outbox_flush(struct outbox *outbox, int socket);
void outbox_free(struct outbox *outbox);
