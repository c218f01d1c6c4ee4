/* Forwards `write` calls to a command's stdin. Each is answered when the pipe has taken it, which
 * is the client's backpressure. Writes may come before the command has started. */
#pragma once

#include "daemon/rpc/call.h"

#define INPUT_BYTES_MAX (16 * MIB) /* unwritten, for each connection */
#define INPUT_WRITES_MAX 4096      /* unfinished, for each job */

/* Zeroed, it waits for input_attach. */
struct input {
    struct link writes;
    size_t count;
    int fd;
    struct poller *poller;
    bool terminal, mid_line;
    bool closed;  /* by a `write` */
    bool ending;  /* end of file follows the last write */
    bool stopped; /* nothing more can be written */
};

/* Takes over the call and `data` if it succeeds. */
bool input_write(struct input *input, struct call *call, struct buf *data, bool close,
                 struct error *err);

/* Takes over `fd`: a pipe, or a terminal's master. */
void input_attach(struct input *input, int fd, bool terminal);

/* Ends the input after what has been written. */
void input_end(struct input *input);

/* Answers what is left, and closes. */
void input_stop(struct input *input);
