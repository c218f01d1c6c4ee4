/* Sends queued bytes, and each descriptor with the byte that it was attached to. */
#include "daemon/loop/outbox.h"

#include "src/os/fd.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A larger buffer is given back once it is empty. */
#define KEPT_MAX (2 * MIB)

struct queued_fds {
    struct link link;
    size_t position, count;
    int fds[OUTBOX_FDS_MAX];
};

static void close_all(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
}

static void drop_first_fds(struct outbox *outbox)
{
    struct queued_fds *queued =
        CONTAINER_OF(list_pop(&outbox->queued_fds), struct queued_fds, link);
    close_all(queued->fds, queued->count);
    outbox->queued_count -= queued->count;
    free(queued);
}

void outbox_attach(struct outbox *outbox, const int *fds, size_t count)
{
    if (count == 0)
        return;
    struct queued_fds *queued = malloc(sizeof(*queued));
    if (!queued) {
        close_all(fds, count);
        outbox->bytes.failed = true;
        return;
    }
    *queued = (struct queued_fds){.position = outbox->bytes.length, .count = count};
    memcpy(queued->fds, fds, count * sizeof(*fds));
    list_append(&outbox->queued_fds, &queued->link);
    outbox->queued_count += count;
}

static void compact(struct outbox *outbox)
{
    if (outbox->sent < outbox_size(outbox))
        return;
    LIST_EACH (queued, &outbox->queued_fds, struct queued_fds, link)
        queued->position -= outbox->sent;
    buf_consume(&outbox->bytes, outbox->sent);
    outbox->sent = 0;
    if (outbox->bytes.length == 0 && outbox->bytes.capacity > KEPT_MAX)
        buf_free(&outbox->bytes);
}

bool outbox_flush(struct outbox *outbox, int socket)
{
    while (!outbox->bytes.failed && outbox_size(outbox) > 0) {
        const struct queued_fds *next = LIST_FRONT(&outbox->queued_fds, struct queued_fds, link);
        const struct queued_fds *due = next && next->position == outbox->sent ? next : NULL;
        if (due)
            next = list_after(&outbox->queued_fds, &due->link, offsetof(struct queued_fds, link));
        const size_t length = (next ? next->position : outbox->bytes.length) - outbox->sent;
        const ssize_t sent = fd_send(socket, outbox->bytes.data + outbox->sent, length,
                                     due ? due->fds : NULL, due ? due->count : 0);
        /* macOS says EMSGSIZE while the socket has no room for the descriptors. */
        if (sent < 0 && errno != EAGAIN && errno != ENOBUFS && !(due && errno == EMSGSIZE))
            return false;
        if (sent <= 0)
            break;
        outbox->sent += (size_t)sent;
        if (due)
            drop_first_fds(outbox);
        if ((size_t)sent < length)
            break;
    }
    if (outbox->bytes.failed)
        return false;
    compact(outbox);
    return true;
}

void outbox_free(struct outbox *outbox)
{
    while (!list_empty(&outbox->queued_fds))
        drop_first_fds(outbox);
    buf_free(&outbox->bytes);
    outbox->sent = 0;
}
