/* Forwards this process's stdin to a command, through a pipe or as `write` requests. */
#include "client/ctl/stdin-forwarder.h"

#include "client/lib/failure.h"
#include "src/base/json.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_SIZE (128 * KIB)

/* FORWARDER_WINDOW when no slot has this id. */
static size_t find_slot(const struct stdin_forwarder *forwarder, int64_t id)
{
    size_t slot = 0;
    while (slot < FORWARDER_WINDOW && forwarder->unanswered[slot].id != id)
        slot++;
    return slot;
}

static bool cannot_read(int number, struct sbx_error *error)
{
    return failure_set(error, error_name(ERROR_EXECUTION),
                       "cannot read stdin: %s; --no-stdin leaves it alone", strerror(number));
}

void forwarder_start(struct stdin_forwarder *forwarder)
{
    if (forwarder->state == FORWARDER_WAITING)
        forwarder->state = FORWARDER_FORWARDING;
}

void forwarder_stop(struct stdin_forwarder *forwarder)
{
    forwarder->state = FORWARDER_ENDED;
}

struct pollfd forwarder_watch(const struct stdin_forwarder *forwarder)
{
    const bool can_send =
        forwarder->state == FORWARDER_FORWARDING && find_slot(forwarder, 0) < FORWARDER_WINDOW;
    if (can_send && forwarder->piped)
        return relay_watch(&forwarder->relay);
    return (struct pollfd){.fd = can_send ? STDIN_FILENO : -1, .events = POLLIN};
}

bool forwarder_attach(struct stdin_forwarder *forwarder, int pipe, struct sbx_error *error)
{
    forwarder->piped = true;
    forwarder->relay = relay_to(pipe);
    relay_attach(&forwarder->relay, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    return forwarder->relay.from >= 0 || cannot_read(errno, error);
}

static bool advance_pipe(struct stdin_forwarder *forwarder, struct sbx_error *error)
{
    struct relay *relay = &forwarder->relay;
    relay_advance(relay);
    if (relay_watch(relay).fd >= 0)
        return true;
    forwarder_stop(forwarder);
    if (relay->read_error || (relay->error && relay->error != EPIPE))
        return cannot_read(relay->read_error ? relay->read_error : relay->error, error);
    fd_close(&relay->to);
    return true;
}

bool forwarder_advance(struct stdin_forwarder *forwarder, struct sbx_client *client, int64_t exec,
                       struct sbx_error *error)
{
    if (forwarder->piped)
        return advance_pipe(forwarder, error);
    char *room = buf_reserve(&forwarder->chunk, CHUNK_SIZE);
    if (!room)
        return failure_no_memory(error);
    const ssize_t got = read(STDIN_FILENO, room, CHUNK_SIZE);
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return true;
    const bool last = got <= 0;
    if (last)
        forwarder_stop(forwarder);
    /* A read error must not look like end of file to the command. EIO from a terminal is a hang-up,
     * which is one. */
    if (got < 0 && !(errno == EIO && forwarder->from_terminal))
        return cannot_read(errno, error);
    const size_t slot = find_slot(forwarder, 0);
    const size_t length = got > 0 ? (size_t)got : 0;
    forwarder->unanswered[slot].length = length;
    forwarder->unanswered[slot].id = sbx_write(client, exec, room, length, last, error);
    return forwarder->unanswered[slot].id > 0;
}

bool forwarder_on_answer(struct stdin_forwarder *forwarder, const struct sbx_event *answer,
                         struct sbx_error *error)
{
    const size_t slot = find_slot(forwarder, answer->id);
    if (answer->id == 0 || slot == FORWARDER_WINDOW)
        return true;
    forwarder->unanswered[slot].id = 0;
    if (answer->error) {
        forwarder_stop(forwarder);
        return strcmp(answer->error->code, error_name(ERROR_NOT_FOUND)) == 0 ||
               failure_set(error, answer->error->code, "cannot send stdin: %s",
                           answer->error->message);
    }
    AUTO_JSON json_t *result = json_loads(answer->json, 0, NULL);
    if (!result)
        return failure_no_memory(error);
    const json_int_t written = json_integer_value(json_object_get(result, "written"));
    if ((size_t)written < forwarder->unanswered[slot].length)
        forwarder_stop(forwarder);
    return true;
}

void forwarder_free(struct stdin_forwarder *forwarder)
{
    buf_free(&forwarder->chunk);
    if (forwarder->piped) {
        relay_free(&forwarder->relay);
        fd_close(&forwarder->relay.to);
    }
}
