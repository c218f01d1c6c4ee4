/* sbx-init's end of the control socket. */
#pragma once

#include "daemon/init/control.h"

#include <stdbool.h>

struct order {
    struct control_header header;
    char *payload; /* followed by a NUL */
    size_t taken;
    int fds[3]; /* -1 where there is none */
};

/* Waits for a whole message. False when the daemon is gone. */
bool link_receive(struct order *order);

/* These take the payload's next part, or fail when it is too short. */
bool order_take(struct order *order, void *out, size_t size);
char **order_take_strings(struct order *order, size_t count); /* allocated, NULL-terminated */
void order_free(struct order *order);

/* Safe from any thread. */
void link_send(enum control_type type, uint32_t command, const void *payload, size_t length,
               const int *fds, size_t count);

/* Says why the sandbox cannot be set up, with errno, and exits. */
_Noreturn void link_fail(const char *what);
