/* Sends an error to a connection that is not accepted, and closes it. */
#include "daemon/rpc/reject.h"

#include "daemon/loop/event.h"
#include "daemon/rpc/reserve.h"
#include "proto/rpc.h"
#include "src/base/json.h"
#include "src/os/fd.h"

#include <sys/socket.h>
#include <unistd.h>

#define FIRST_BYTE_WAIT_MS 1000
#define WAITING_MAX 16 /* one more ends the wait of the oldest */

struct rejection {
    struct link link;
    int fd;
    struct error err;
    struct poller *poller;
    struct timer *timer;
};

static struct link rejections;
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
    if (!reserve_admit(rejection->fd))
        send_now(rejection->fd, &rejection->err);
    list_remove(&rejection->link);
    free(rejection);
    waiting--;
}

static void on_readable(void *context, int events)
{
    (void)events;
    finish(context);
}

void reject_hurry(void)
{
    LIST_EACH (rejection, &rejections, struct rejection, link)
        finish(rejection);
}

void reject_connection(int fd, const struct error *err)
{
    if (waiting == WAITING_MAX)
        finish(CONTAINER_OF(list_pop(&rejections), struct rejection, link));
    struct rejection *rejection = malloc(sizeof(*rejection));
    if (!rejection) {
        send_now(fd, err);
        return;
    }
    waiting++;
    *rejection = (struct rejection){.fd = fd,
                                    .err = *err,
                                    .poller = poller_new(fd, on_readable, rejection),
                                    .timer = timer_new(finish, rejection)};
    list_append(&rejections, &rejection->link);
    if (!rejection->poller || !rejection->timer) {
        finish(rejection);
        return;
    }
    poller_want(rejection->poller, UV_READABLE);
    timer_set(rejection->timer, FIRST_BYTE_WAIT_MS);
}
