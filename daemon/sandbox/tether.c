#include "daemon/sandbox/tether.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* A supervisor that is this far behind has stopped reading. */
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

static void flush(struct tether *tether)
{
    if (!outbox_flush(&tether->outbox, tether->fd) || outbox_size(&tether->outbox) > BACKLOG_MAX) {
        shutdown(tether->fd, SHUT_RDWR);
        outbox_free(&tether->outbox);
    }
    if (outbox_size(&tether->outbox) == 0)
        outbox_free(&tether->outbox);
    poller_want(tether->poller, UV_READABLE | (outbox_size(&tether->outbox) ? UV_WRITABLE : 0));
}

/* Reads no further than the current message, so that descriptors stay with their own. Returns
 * 1 when it is whole, 0 to wait, and -1 at the end. */
static int fill(struct tether *tether)
{
    struct report *report = tether->partial;
    const size_t header = sizeof(report->header);
    for (;;) {
        const bool in_header = tether->received < header;
        if (!in_header && report->header.length > CONTROL_REPORT_MAX) {
            errno = EPROTO;
            return -1;
        }
        const size_t wanted = header + (in_header ? 0 : report->header.length) - tether->received;
        if (wanted == 0)
            return 1;
        size_t count = COUNT_OF(report->fds) - report->fd_count;
        errno = 0;
        const ssize_t got = fd_receive(tether->fd,
                                       in_header ? (char *)&report->header + tether->received
                                                 : report->payload + (tether->received - header),
                                       wanted, report->fds + report->fd_count, &count);
        if (got <= 0)
            return errno == EAGAIN ? 0 : -1;
        report->fd_count += count;
        tether->received += (size_t)got;
    }
}

static void on_ready(void *context, int events)
{
    struct tether *tether = context;
    if (events & UV_WRITABLE)
        flush(tether);
    if (!(events & UV_READABLE))
        return;
    if (!tether->partial && (tether->partial = malloc(sizeof(struct report))))
        tether->partial->fd_count = tether->received = 0;
    const int state = tether->partial ? fill(tether) : -1;
    if (state < 0) {
        tether->receive(tether, NULL);
    } else if (state > 0) {
        struct report *report = tether->partial;
        tether->partial = NULL;
        report->payload[report->header.length] = '\0';
        tether->receive(tether, report);
        free_report(report);
    }
}

bool tether_open(struct tether *tether, int fd)
{
    tether->fd = fd;
    tether->poller = poller_new(fd, on_ready, tether);
    if (tether->poller)
        poller_want(tether->poller, UV_READABLE);
    else
        fd_close(&tether->fd);
    return tether->poller != NULL;
}

void tether_send(struct tether *tether, enum control_type type, uint32_t command,
                 const void *payload, size_t length, const int *fds, size_t count)
{
    const struct control_header header = {type, command, (uint32_t)length};
    outbox_attach(&tether->outbox, fds, count);
    buf_append(&tether->outbox.bytes, &header, sizeof(header));
    if (length > 0)
        buf_append(&tether->outbox.bytes, payload, length);
    if (tether->poller)
        flush(tether);
    else
        outbox_free(&tether->outbox);
}

void tether_close(struct tether *tether)
{
    if (!tether->poller)
        return;
    poller_close(&tether->poller);
    /* A child that is being spawned may hold a copy, which a mere close would leave open. */
    shutdown(tether->fd, SHUT_RDWR);
    fd_close(&tether->fd);
    outbox_free(&tether->outbox);
    free_report(tether->partial);
    tether->partial = NULL;
}
