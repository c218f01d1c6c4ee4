#include "client/ctl/feed.h"

#include "client/lib/failure.h"
#include "src/base/json.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_SIZE (128 * KIB)

/* FEED_WINDOW when no slot has this id. */
static size_t find_slot(const struct feed *feed, int64_t id)
{
    size_t slot = 0;
    while (slot < FEED_WINDOW && feed->unanswered[slot].id != id)
        slot++;
    return slot;
}

static bool cannot_read(int number, struct sbx_error *error)
{
    return failure_set(error, error_name(ERROR_EXECUTION),
                       "cannot read stdin: %s; --no-stdin leaves it alone", strerror(number));
}

struct pollfd feed_watch(const struct feed *feed)
{
    const bool hungry = feed->wanted && !feed->ended && find_slot(feed, 0) < FEED_WINDOW;
    if (hungry && feed->piped)
        return relay_watch(&feed->relay);
    return (struct pollfd){.fd = hungry ? STDIN_FILENO : -1, .events = POLLIN};
}

bool feed_attach(struct feed *feed, int pipe, struct sbx_error *error)
{
    feed->piped = true;
    feed->relay = relay_to(pipe);
    relay_attach(&feed->relay, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    return feed->relay.from >= 0 || cannot_read(errno, error);
}

static bool advance_pipe(struct feed *feed, struct sbx_error *error)
{
    struct relay *relay = &feed->relay;
    relay_advance(relay);
    if (relay_watch(relay).fd >= 0)
        return true;
    feed->ended = true;
    if (relay->read_error || (relay->error && relay->error != EPIPE))
        return cannot_read(relay->read_error ? relay->read_error : relay->error, error);
    fd_close(&relay->to);
    return true;
}

bool feed_advance(struct feed *feed, struct sbx_client *client, int64_t exec,
                  struct sbx_error *error)
{
    if (feed->piped)
        return advance_pipe(feed, error);
    char *room = buf_reserve(&feed->chunk, CHUNK_SIZE);
    if (!room)
        return failure_no_memory(error);
    const ssize_t got = read(STDIN_FILENO, room, CHUNK_SIZE);
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return true;
    feed->ended = got <= 0;
    /* A failure must not pass for the end of the input, unless a terminal has hung up. */
    if (got < 0 && !(errno == EIO && feed->from_terminal))
        return cannot_read(errno, error);
    const size_t slot = find_slot(feed, 0);
    const size_t length = got > 0 ? (size_t)got : 0;
    feed->unanswered[slot].length = length;
    feed->unanswered[slot].id = sbx_write(client, exec, room, length, feed->ended, error);
    return feed->unanswered[slot].id > 0;
}

bool feed_note(struct feed *feed, const struct sbx_event *answer, struct sbx_error *error)
{
    const size_t slot = find_slot(feed, answer->id);
    if (answer->id == 0 || slot == FEED_WINDOW)
        return true;
    feed->unanswered[slot].id = 0;
    if (answer->error) {
        feed->ended = true;
        return strcmp(answer->error->code, error_name(ERROR_NOT_FOUND)) == 0 ||
               failure_set(error, answer->error->code, "cannot send stdin: %s",
                           answer->error->message);
    }
    AUTO_JSON json_t *result = json_loads(answer->json, 0, NULL);
    if (!result)
        return failure_no_memory(error);
    const json_int_t written = json_integer_value(json_object_get(result, "written"));
    feed->ended |= (size_t)written < feed->unanswered[slot].length;
    return true;
}

void feed_free(struct feed *feed)
{
    buf_free(&feed->chunk);
    if (feed->piped) {
        relay_free(&feed->relay);
        fd_close(&feed->relay.to);
    }
}
