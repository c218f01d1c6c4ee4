#include "daemon/loop/control-socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* A peer that is this far behind has stopped reading. */
#define BACKLOG_MAX (256 * MIB)

bool report_read(const struct report *report, void *out, size_t size)
{
    if (report->header.length == size)
        memcpy(out, report->payload, size);
    return report->header.length == size;
}

static void free_report(struct report *report)
{
    for (size_t i = 0; report && i < report->fd_count; i++)
        fd_close(&report->fds[i]);
    free(report);
}

static void flush(struct control_socket *control)
{
    if (!outbox_flush(&control->outbox, control->fd) ||
        outbox_size(&control->outbox) > BACKLOG_MAX) {
        shutdown(control->fd, SHUT_RDWR);
        outbox_free(&control->outbox);
    }
    if (outbox_size(&control->outbox) == 0)
        outbox_free(&control->outbox);
    poller_want(control->poller, UV_READABLE | (outbox_size(&control->outbox) ? UV_WRITABLE : 0));
}

/* Reads no further than the current message, so that descriptors stay with their own. Returns
 * 1 when it is whole, 0 to wait, and -1 at the end. */
static int fill(struct control_socket *control)
{
    struct report *report = control->partial;
    const size_t header = sizeof(report->header);
    for (;;) {
        const bool in_header = control->received < header;
        if (!in_header && report->header.length > CONTROL_REPORT_MAX) {
            errno = EPROTO;
            return -1;
        }
        const size_t wanted = header + (in_header ? 0 : report->header.length) - control->received;
        if (wanted == 0)
            return 1;
        size_t count = COUNT_OF(report->fds) - report->fd_count;
        errno = 0;
        const ssize_t got = fd_receive(control->fd,
                                       in_header ? (char *)&report->header + control->received
                                                 : report->payload + (control->received - header),
                                       wanted, report->fds + report->fd_count, &count);
        if (got <= 0)
            return errno == EAGAIN ? 0 : -1;
        report->fd_count += count;
        control->received += (size_t)got;
    }
}

/* Returns whether there was a whole message. */
static bool receive_one(struct control_socket *control)
{
    if (!control->partial && (control->partial = malloc(sizeof(struct report))))
        control->partial->fd_count = control->received = 0;
    const int state = control->partial ? fill(control) : -1;
    if (state < 0) {
        control->receive(control, NULL);
    } else if (state > 0) {
        struct report *report = control->partial;
        control->partial = NULL;
        report->payload[report->header.length] = '\0';
        control->receive(control, report);
        free_report(report);
    }
    return state > 0;
}

static void on_ready(void *context, int events)
{
    if (events & UV_WRITABLE)
        flush(context);
    if (events & UV_READABLE)
        receive_one(context);
}

void control_socket_read_queued(struct control_socket *control, size_t most)
{
    while (most-- > 0 && control->poller && receive_one(control))
        continue;
}

bool control_socket_open(struct control_socket *control, int fd)
{
    control->fd = fd;
    control->poller = poller_new(fd, on_ready, control);
    if (control->poller)
        poller_want(control->poller, UV_READABLE);
    else
        fd_close(&control->fd);
    return control->poller != NULL;
}

void control_socket_send(struct control_socket *control, uint32_t type, uint32_t command,
                         const void *payload, size_t length, const int *fds, size_t count)
{
    const struct control_header header = {type, command, (uint32_t)length};
    outbox_attach(&control->outbox, fds, count);
    buf_append(&control->outbox.bytes, &header, sizeof(header));
    if (length > 0)
        buf_append(&control->outbox.bytes, payload, length);
    if (control->poller)
        flush(control);
    else
        outbox_free(&control->outbox);
}

void control_socket_close(struct control_socket *control)
{
    if (!control->poller)
        return;
    poller_close(&control->poller);
    /* A child that is being spawned may hold a copy, which a mere close would leave open. */
    shutdown(control->fd, SHUT_RDWR);
    fd_close(&control->fd);
    outbox_free(&control->outbox);
    free_report(control->partial);
    control->partial = NULL;
}
