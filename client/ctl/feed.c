#include "client/ctl/feed.h"

#include "client/lib/failure.h"
#include "src/base/json.h"

#include <errno.h>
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

bool feed_hungry(const struct feed *feed)
{
    return feed->wanted && !feed->ended && find_slot(feed, 0) < FEED_WINDOW;
}

bool feed_advance(struct feed *feed, struct sbx_client *client, int64_t exec,
                  struct sbx_error *error)
{
    char *room = buf_reserve(&feed->chunk, CHUNK_SIZE);
    if (!room)
        return failure_no_memory(error);
    const ssize_t got = read(STDIN_FILENO, room, CHUNK_SIZE);
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return true;
    feed->ended = got <= 0;
    /* A failure must not pass for the end of the input, unless a terminal has hung up. */
    if (got < 0 && !(errno == EIO && feed->from_terminal))
        return failure_set(error, error_name(ERROR_EXECUTION),
                           "cannot read stdin: %s; --no-stdin leaves it alone", strerror(errno));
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
}
