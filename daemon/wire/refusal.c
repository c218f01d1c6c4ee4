#include "daemon/wire/refusal.h"

#include "daemon/loop/event.h"
#include "proto/rpc.h"
#include "src/base/fd.h"
#include "src/base/json.h"

#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE_MS 200
#define WAITING_MAX 16

struct refusal {
    int fd;
    struct error err;
    struct poller *poller;
    struct alarm *alarm;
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
    struct refusal *refusal = context;
    poller_close(&refusal->poller);
    alarm_close(&refusal->alarm);
    send_now(refusal->fd, &refusal->err);
    free(refusal);
    waiting--;
}

static void on_readable(void *context, int events)
{
    (void)events;
    finish(context);
}

void refusal_send(int fd, const struct error *err, bool patient)
{
    struct refusal *refusal = patient && waiting < WAITING_MAX ? malloc(sizeof(*refusal)) : NULL;
    if (!refusal) {
        send_now(fd, err);
        return;
    }
    waiting++;
    *refusal = (struct refusal){fd, *err, poller_new(fd, on_readable, refusal),
                                alarm_new(finish, refusal)};
    if (!refusal->poller || !refusal->alarm) {
        finish(refusal);
        return;
    }
    poller_want(refusal->poller, UV_READABLE);
    alarm_set(refusal->alarm, PATIENCE_MS);
}
