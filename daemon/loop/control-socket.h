/* A socket between the daemon and one sbx-init or sbx-proxy. Only the size of what arrives is
 * checked here; the receiver must distrust the rest. */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/loop/outbox.h"
#include "proto/control.h"
#include "src/os/fd.h"

/* One message that has arrived. */
struct report {
    struct control_header header;
    char payload[CONTROL_REPORT_MAX + 1]; /* followed by a NUL */
    int fds[FD_PASS_MAX];                 /* closed afterwards, unless taken with fd_take */
    size_t fd_count;
};

/* Copies out a payload of exactly `size` bytes. */
bool report_read(const struct report *report, void *out, size_t size);

struct control_socket {
    int fd;
    struct poller *poller;
    struct outbox outbox;
    struct report *partial;
    size_t received;
    /* `report` is NULL at the end of the stream, with errno 0 or the cause. The socket may be
     * closed from here, but not freed. */
    void (*receive)(struct control_socket *control, struct report *report);
};

/* Takes over `fd`, even when it fails. Set `receive` first. */
bool control_socket_open(struct control_socket *control, int fd);

/* Takes over the descriptors. A failure shows as the end of the stream. */
void control_socket_send(struct control_socket *control, uint32_t type, uint32_t command,
                         const void *payload, size_t length, const int *fds, size_t count);

/* Receives up to `most` messages that have arrived already. */
void control_socket_read_queued(struct control_socket *control, size_t most);

/* The other end then exits. */
void control_socket_close(struct control_socket *control);
