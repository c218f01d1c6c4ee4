/* Sends and receives a connection's bytes, and closes it. */
#include "client/lib/client.h"

#include "client/lib/clock.h"
#include "src/os/fd.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define READ_SIZE (128 * KIB)

const char *sbx_version(void)
{
    return SBX_VERSION;
}

void sbx_close(struct sbx_client *client)
{
    if (!client)
        return;
    fd_close(&client->fd);
    for (size_t i = 0; i < client->passed_count; i++)
        fd_close(&client->passed[i]);
    for (struct link *link; (link = list_pop(&client->pending));)
        free(CONTAINER_OF(link, struct pending, link));
    event_clear(client);
    buf_free(&client->event_data);
    buf_free(&client->unsent);
    frame_reader_free(&client->reader);
    free(client->liveness.socket);
    free(client);
}

int sbx_fd(const struct sbx_client *client)
{
    return client->fd;
}

size_t sbx_unsent(const struct sbx_client *client)
{
    return client->unsent.length - client->sent;
}

size_t sbx_flush(struct sbx_client *client)
{
    while (sbx_unsent(client) > 0) {
        const ssize_t sent =
            fd_send(client->fd, client->unsent.data + client->sent, sbx_unsent(client), NULL, 0);
        if (sent < 0 && errno != EPIPE && errno != ECONNRESET && errno != ENOTCONN)
            break;
        if (client->delivery == DELIVERY_NONE)
            client->delivery = sent < 0 ? DELIVERY_REFUSED : DELIVERY_POSSIBLE;
        /* A failed send is not reported here. The daemon may have sent a reason before it closed,
         * so the next read reports the loss. */
        client->sent = sent < 0 ? client->unsent.length : client->sent + (size_t)sent;
    }
    if (client->sent >= sbx_unsent(client)) {
        buf_consume(&client->unsent, client->sent);
        client->sent = 0;
    }
    return sbx_unsent(client);
}

/* 1 when bytes arrived, 0 when there are none yet, -1 when the connection is lost. */
static int receive(struct sbx_client *client, struct sbx_error *error)
{
    char *room = frame_reserve(&client->reader, READ_SIZE);
    if (!room) {
        failure_no_memory(error);
        return -1;
    }
    size_t count = CLIENT_PASSED_MAX - client->passed_count;
    const ssize_t got =
        fd_receive(client->fd, room, READ_SIZE, client->passed + client->passed_count, &count);
    client->passed_count += count;
    if (got > 0) {
        frame_commit(&client->reader, (size_t)got);
        liveness_heard(client);
        return 1;
    }
    if (got < 0 && errno == EAGAIN)
        return 0;
    if (got == 0 || errno == ECONNRESET)
        failure_format(error, FAILURE_CONNECTION,
                       "sbxd closed the connection; its log (sbxd.log in the state directory, or "
                       "the service's journal) may say why");
    else
        failure_format(error, FAILURE_CONNECTION, "cannot read from sbxd: %s", strerror(errno));
    return -1;
}

/* As sbx_next, from what has been read already. */
static int next_buffered(struct sbx_client *client, struct sbx_error *error)
{
    const char *frame = NULL;
    size_t length = 0;
    struct error err;
    const enum frame_status status = frame_next(&client->reader, false, &frame, &length, &err);
    if (status == FRAME_INCOMPLETE)
        return 0;
    if (status == FRAME_READY)
        return event_decode(client, frame, length, error) ? 1 : -1;
    failure_format(error, FAILURE_CONNECTION, "cannot read sbxd's answer: %s", err.text);
    return -1;
}

int sbx_next(struct sbx_client *client, int timeout_ms, const struct sbx_event **event,
             struct sbx_error *error)
{
    const int64_t deadline = timeout_ms > 0 ? clock_now_ms() + timeout_ms : 0;
    *event = NULL;
    event_clear(client);
    for (;;) {
        sbx_flush(client);
        const int found = next_buffered(client, error);
        if (found > 0 && client->event.id == LIVENESS_PING_ID) {
            client->liveness.greeted = true;
            event_clear(client);
            continue;
        }
        if (found > 0)
            *event = &client->event;
        if (found != 0)
            return found;
        const int received = receive(client, error);
        if (received < 0)
            return -1;
        if (received > 0)
            continue;
        if (!liveness_check(client, error))
            return -1;
        const int left = timeout_ms < 0 ? -1 : clock_until(deadline);
        struct pollfd watch = {client->fd, sbx_unsent(client) ? POLLIN | POLLOUT : POLLIN, 0};
        if (left == 0 || poll(&watch, 1, liveness_timeout(client, left)) < 0)
            return 0;
    }
}
