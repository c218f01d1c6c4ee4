/* sbx-init's end of the control socket. */
#pragma once

#include "proto/control.h"

#include <stdbool.h>

struct message {
    struct control_header header;
    char *payload; /* followed by a NUL */
    size_t taken;
    int fds[3]; /* -1 where there is none */
};

/* Waits for a whole message. False when the daemon is gone. */
bool control_receive(struct message *message);

/* These take the payload's next part, or fail when it is too short. */
bool message_take(struct message *message, void *out, size_t size);
char **message_take_strings(struct message *message, size_t count); /* allocated, NULL-terminated */
void message_free(struct message *message);

/* Safe from any thread. */
void control_send(enum control_type type, uint32_t command, const void *payload, size_t length,
                  const int *fds, size_t count);

/* Says why the sandbox cannot be set up, with errno, and exits. */
_Noreturn void fail_setup(const char *what);
