/* A stream gives the same frames whole as in pieces. The first two bytes set limit and step. */
#include "proto/frame.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static bool drain(struct frame_reader *reader, bool at_end, struct buf *log)
{
    const char *frame;
    size_t length;
    struct error err;
    for (enum frame_status status;
         (status = frame_next(reader, at_end, &frame, &length, &err)) != FRAME_INCOMPLETE;) {
        buf_putc(log, (char)status);
        if (status == FRAME_BROKEN)
            return false;
        if (status == FRAME_READY) {
            FUZZ_CHECK(length <= reader->limit);
            buf_append(log, &length, sizeof length);
            buf_append(log, frame, length);
        }
    }
    frame_trim(reader);
    return true;
}

static void read_in_steps(const uint8_t *data, size_t size, size_t limit, size_t step,
                          struct buf *log)
{
    struct frame_reader reader = {.limit = limit};
    bool alive = true;
    for (size_t at = 0; alive && at < size; at += step) {
        const size_t length = min_size(step, size - at);
        char *room = frame_reserve(&reader, length);
        FUZZ_CHECK(room);
        memcpy(room, data + at, length);
        frame_commit(&reader, length);
        alive = drain(&reader, false, log);
    }
    if (alive)
        drain(&reader, true, log);
    frame_reader_free(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    AUTO_BUF struct buf whole = {0}, pieces = {0};
    read_in_steps(data + 2, size - 2, 1u + data[0], size, &whole);
    read_in_steps(data + 2, size - 2, 1u + data[0], 1u + data[1] % 16, &pieces);
    FUZZ_CHECK(whole.length == pieces.length &&
               memcmp(buf_text(&whole), buf_text(&pieces), whole.length) == 0);
    return 0;
}
