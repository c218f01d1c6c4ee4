/* The daemon's end of a control socket. What arrives is checked for size and nothing else. */
#pragma once

#include "daemon/init/control.h"
#include "daemon/loop/event.h"
#include "daemon/loop/outbox.h"
#include "src/base/fd.h"

struct report {
    struct control_header header;
    char payload[CONTROL_REPORT_MAX + 1]; /* followed by a NUL */
    int fds[FD_PASS_MAX];                 /* closed afterwards, unless taken with fd_take */
    size_t fd_count;
};

/* Copies out a payload of exactly `size` bytes. */
bool report_read(const struct report *report, void *out, size_t size);

struct tether {
    int fd;
    struct poller *poller;
    struct outbox outbox;
    struct report *partial;
    size_t received;
    /* `report` is NULL at the end of the stream, with errno 0 or the cause. The tether may be
     * closed from here, but not freed. */
    void (*receive)(struct tether *tether, struct report *report);
};

/* Takes over `fd`, even when it fails. Set `receive` first. */
bool tether_open(struct tether *tether, int fd);

/* Takes over the descriptors. A failure shows as the end of the stream. */
void tether_send(struct tether *tether, enum control_type type, uint32_t command,
                 const void *payload, size_t length, const int *fds, size_t count);

/* sbx-init then kills everything and exits. */
void tether_close(struct tether *tether);
