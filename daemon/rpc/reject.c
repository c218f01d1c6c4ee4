/* Sends an error to a connection that is not accepted, and closes it. */
#include "daemon/rpc/reject.h"

#include "daemon/loop/event.h"
#include "proto/rpc.h"
#include "src/base/json.h"
#include "src/os/fd.h"

#include <sys/socket.h>
#include <unistd.h>

#define FIRST_BYTE_WAIT_MS 200
#define WAITING_MAX 16

struct rejection {
    int fd;
    struct error err;
    struct poller *poller;
    struct timer *timer;
};

static size_t waiting;

static void send_now(int fd, const struct error *err)
{
    AUTO_JSON json_t *message = rpc_error(json_null(), err);
    AUTO_BUF struct buf frame = {0};
    char first = '\0';
    if (message && fd_set_nonblocking(fd)) {
        const bool headers = recv(fd, &first, 1, MSG_PEEK) == 1 && (first | 0x20) == 'c';
        rpc_write(&frame, headers ? FRAMING_HEADERS : FRAMING_LINES, message);
        fd_send(fd, buf_text(&frame), frame.length, NULL, 0);
    }
    close(fd);
}

static void finish(void *context)
{
    struct rejection *rejection = context;
    poller_close(&rejection->poller);
    timer_close(&rejection->timer);
    send_now(rejection->fd, &rejection->err);
    free(rejection);
    waiting--;
}

static void on_readable(void *context, int events)
{
    (void)events;
    finish(context);
}

void reject_connection(int fd, const struct error *err, bool await_framing)
{
    struct rejection *rejection =
        await_framing && waiting < WAITING_MAX ? malloc(sizeof(*rejection)) : NULL;
    if (!rejection) {
        send_now(fd, err);
        return;
    }
    waiting++;
    *rejection = (struct rejection){fd, *err, poller_new(fd, on_readable, rejection),
                                    timer_new(finish, rejection)};
    if (!rejection->poller || !rejection->timer) {
        finish(rejection);
        return;
    }
    poller_want(rejection->poller, UV_READABLE);
    timer_set(rejection->timer, FIRST_BYTE_WAIT_MS);
}
