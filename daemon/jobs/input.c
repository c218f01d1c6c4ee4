/* Queues `write` calls, and writes them to a command's pipe or terminal. */
#include "daemon/jobs/input.h"

#include "daemon/rpc/budget.h"
#include "src/os/fd.h"

#include <errno.h>
#include <termios.h>
#include <unistd.h>

struct pending {
    struct link link;
    struct call call;
    struct buf data;
    size_t sent;
    bool overflows; /* it was accepted over the limit, so its connection is not read until it is
                       done */
};

static void answer(struct input *input, struct pending *pending)
{
    struct connection *connection = pending->call.connection;
    connection->stdin_bytes -= pending->data.length;
    connection->stdin_overflows -= pending->overflows;
    list_remove(&pending->link);
    input->count--;
    call_reply(&pending->call, json_pack("{s:I}", "written", (json_int_t)pending->sent));
    buf_free(&pending->data);
    free(pending);
}

void input_stop(struct input *input)
{
    input->stopped = true;
    LIST_EACH (pending, &input->writes, struct pending, link)
        answer(input, pending);
    if (input->poller) {
        poller_close(&input->poller);
        fd_close(&input->fd);
    }
}

/* Types the terminal's end-of-file character, twice if the first only ends an unfinished line.
 * Returns whether that is done. */
static bool type_end_of_file(struct input *input)
{
    struct termios modes;
    const cc_t character = tcgetattr(input->fd, &modes) == 0 ? modes.c_cc[VEOF] : 4;
    while (input->ending) {
        if (write(input->fd, &character, 1) < 0 && errno == EAGAIN)
            return false;
        input->ending = input->mid_line;
        input->mid_line = false;
    }
    return true;
}

/* Returns whether all of it has gone. Stops the input if the command has closed its end. */
static bool send_some(struct input *input, struct pending *pending)
{
    const size_t left = pending->data.length - pending->sent;
    const ssize_t sent = left ? write(input->fd, pending->data.data + pending->sent, left) : 0;
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        input_stop(input);
    if (sent <= 0)
        return left == 0;
    pending->sent += (size_t)sent;
    const char last = pending->data.data[pending->sent - 1];
    input->mid_line = last != '\n' && last != '\r';
    return (size_t)sent == left;
}

static void pump(void *context, int events)
{
    (void)events;
    struct input *input = context;
    if (!input->poller)
        return;
    for (struct pending *pending; (pending = LIST_FRONT(&input->writes, struct pending, link));) {
        if (!send_some(input, pending))
            break;
        answer(input, pending);
    }
    bool blocked = input->count > 0;
    if (!blocked && input->ending && !input->stopped) {
        if (input->terminal)
            blocked = !type_end_of_file(input);
        else
            input_stop(input);
    }
    if (input->poller)
        poller_want(input->poller, blocked ? UV_WRITABLE : 0);
}

bool input_write(struct input *input, struct call *call, struct buf *data, bool close,
                 struct error *err)
{
    struct connection *connection = call->connection;
    if (input->closed && data->length > 0)
        return error_set(
            err, ERROR_INVALID_PARAMS,
            "the job's `stdin` was closed by an earlier write; send `close` with the last one");
    if (input->stopped || (input->ending && !input->terminal))
        return call_reply(call, json_pack("{s:i}", "written", 0));
    const bool full = input->count >= INPUT_WRITES_MAX ||
                      connection->stdin_bytes + data->length > INPUT_BYTES_MAX ||
                      (budget_is_tight() && connection->stdin_bytes > CONNECTION_OUTPUT_MAX);
    if (full && call->id)
        return error_set(
            err, ERROR_LIMIT,
            "too much input is waiting (the limits are %zu MiB a connection, less when "
            "memory is short, and %d writes a job); wait for earlier writes to be answered",
            INPUT_BYTES_MAX / MIB, INPUT_WRITES_MAX);
    struct pending *pending = malloc(sizeof(*pending));
    if (!pending)
        return error_no_memory(err);
    *pending = (struct pending){.call = *call, .data = *data, .overflows = full};
    *data = (struct buf){0};
    connection->stdin_bytes += pending->data.length;
    connection->stdin_overflows += full;
    list_append(&input->writes, &pending->link);
    input->count++;
    input->ending |= close;
    input->closed = close && !input->terminal;
    pump(input, 0);
    return true;
}

void input_attach(struct input *input, int fd, bool terminal)
{
    input->fd = fd;
    input->terminal = terminal;
    if (input->stopped || fd < 0 || !(input->poller = poller_new(fd, pump, input))) {
        fd_close(&input->fd);
        input_stop(input);
    }
    pump(input, 0);
}

void input_end(struct input *input)
{
    input->ending = true;
    pump(input, 0);
}
