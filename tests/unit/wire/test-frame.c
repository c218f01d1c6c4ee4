#include "proto/frame.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire/sample.h"

#include <string.h>

#define BOM "\xEF\xBB\xBF"

static void feed(struct frame_reader *reader, const char *data, size_t length)
{
    char *room = frame_reserve(reader, length);
    if (!room)
        abort();
    memcpy(room, data, length);
    frame_commit(reader, length);
}

/* Logs each frame as "<FRAME>", a skip as "S" and a break as "B". False after a break. */
static bool drain(struct frame_reader *reader, bool at_end, struct buf *log)
{
    for (;;) {
        const char *frame;
        size_t length;
        struct error err;
        switch (frame_next(reader, at_end, &frame, &length, &err)) {
        case FRAME_INCOMPLETE:
            frame_trim(reader);
            return true;
        case FRAME_READY:
            buf_putc(log, '<');
            buf_append(log, frame, length);
            buf_putc(log, '>');
            break;
        case FRAME_SKIPPED:
            buf_putc(log, err.code == ERROR_LIMIT ? 'S' : '?');
            break;
        case FRAME_BROKEN:
            buf_putc(log, err.code == ERROR_PARSE ? 'B' : '?');
            return false;
        }
    }
}

static void read_in_steps(const char *data, size_t length, size_t step, size_t limit,
                          struct buf *log)
{
    struct frame_reader reader = {.limit = limit};
    bool alive = true;
    for (size_t at = 0; alive && at < length; at += step) {
        feed(&reader, data + at, min_size(step, length - at));
        alive = drain(&reader, false, log);
    }
    if (alive)
        drain(&reader, true, log);
    frame_reader_free(&reader);
}

/* With a limit of 8 bytes. */
static const struct {
    const char *stream, *log;
} cases[] = {
    {"", ""},
    {"{}\n[1]\n", "<{}><[1]>"},
    {BOM "\r\n \t\n{}\r\n\n[1]", "<{}><[1]>"},
    {BOM "12345678\r\n123456789\n{}\n", "<12345678>S<{}>"},
    {"12345678901234567890\n{}\n12345678901234567890", "S<{}>S"},
    {"Content", "<Content>"},
    {"{}\nContent-Length: 2\r\n\r\n{}", "<{}>S<{}>"},
    {"Content-Length: 2\r\n\r\n{}Content-Length: 4\r\n\r\n[\n1]", "<{}><[\n1]>"},
    {BOM "\r\ncontent-length:2 \n\n{}\r\nContent-Length: 0\r\n\r\n\n", "<{}><>"},
    {"Content-Type: a/b; charset=utf-8\r\nContent-Length: 2\r\nX: y\r\n\r\n{}", "<{}>"},
    {"Content-Length: 9\r\n\r\n123456789Content-Length: 8\r\n\r\n12345678", "S<12345678>"},
    {"Content-Length: 2\r\n\r\n{", "B"},
    {"Content-Length: -2\r\n\r\n{}", "B"},
    {"Content-Length: 2x\r\n\r\n{}", "B"},
    {"Content-Length:\r\n\r\n{}", "B"},
    {"Content-Length: 18446744073709551618\r\n\r\n{}", "B"},
    {"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{} ", "B"},
    {"Content-Type: a/b\r\n\r\n{}", "B"},
    {"Content-Length: 2\r\n\r\n{}{\"a\":1}\nContent-Length: 2\r\n\r\n{}", "<{}>B"},
};

START_TEST(streams_are_cut_the_same_however_they_arrive)
{
    const size_t length = strlen(cases[_i].stream);
    for (size_t step = 1; step <= length + 1; step++) {
        AUTO_BUF struct buf log = {0};
        read_in_steps(cases[_i].stream, length, step, 8, &log);
        ck_assert_str_eq(buf_text(&log), cases[_i].log);
    }
}
END_TEST

static void write_random_frames(struct buf *stream, struct buf *log, enum framing framing,
                                size_t limit, uint64_t *state)
{
    for (size_t count = 1 + sample_below(state, 20); count > 0; count--) {
        AUTO_BUF struct buf body = {0};
        buf_putc(&body, '[');
        sample_text(&body, state, sample_below(state, 300));
        buf_putc(&body, ']');
        for (char *at; framing == FRAMING_LINES && (at = strchr(body.data, '\n'));)
            *at = ' ';
        const size_t begun = frame_begin(stream, framing);
        buf_puts(stream, body.data);
        frame_end(stream, framing, begun);
        if (body.length > limit)
            buf_putc(log, 'S');
        else
            buf_printf(log, "<%s>", body.data);
    }
}

START_TEST(what_is_written_is_read_back)
{
    uint64_t state = 1;
    for (int round = 0; round < 1000; round++) {
        AUTO_BUF struct buf stream = {0}, expected = {0}, log = {0};
        const size_t limit = 1 + sample_below(&state, 600);
        write_random_frames(&stream, &expected, round % 2 ? FRAMING_LINES : FRAMING_HEADERS, limit,
                            &state);
        const size_t step = 1 + sample_below(&state, (size_t)1 << sample_below(&state, 12));
        read_in_steps(stream.data, stream.length, step, limit, &log);
        ck_assert_msg(sample_equals(&expected, log.data, log.length), "round %d", round);
    }
}
END_TEST

/* Rescanning from the start at each step would not finish. */
START_TEST(the_largest_frame_may_trickle_in)
{
    const enum framing framing = _i ? FRAMING_LINES : FRAMING_HEADERS;
    AUTO_BUF struct buf stream = {0}, log = {0};
    memset(buf_reserve(&stream, FRAME_MAX), '1', FRAME_MAX);
    buf_commit(&stream, FRAME_MAX);
    frame_end(&stream, framing, 0);
    read_in_steps(stream.data, stream.length, 16, 0, &log);
    ck_assert_uint_eq(log.length, FRAME_MAX + 2);
}
END_TEST

START_TEST(an_endless_frame_is_not_kept)
{
    static const char *const openings[] = {"[", "Content-Length: 999999999\r\n\r\n"};
    struct frame_reader reader = {.limit = KIB};
    AUTO_BUF struct buf log = {0};
    char filler[KIB];
    memset(filler, '1', sizeof filler);
    feed(&reader, openings[_i], strlen(openings[_i]));
    for (int i = 0; i < 100; i++) {
        feed(&reader, filler, sizeof filler);
        ck_assert_uint_le(reader.bytes.capacity, 4 * KIB);
        drain(&reader, false, &log);
    }
    ck_assert_str_eq(buf_text(&log), "S");
    frame_reader_free(&reader);
}
END_TEST

START_TEST(endless_headers_are_refused)
{
    AUTO_BUF struct buf stream = {0}, log = {0};
    buf_puts(&stream, "Content-Length: 2\r\nX: ");
    while (stream.length <= FRAME_HEADERS_MAX)
        buf_puts(&stream, _i ? "y\r\nX: " : "y");
    buf_puts(&stream, "\r\n\r\n{}");
    read_in_steps(stream.data, stream.length, 100, 0, &log);
    ck_assert_str_eq(buf_text(&log), "B");
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, streams_are_cut_the_same_however_they_arrive, 0, COUNT_OF(cases));
    tcase_add_test(tests, what_is_written_is_read_back);
    tcase_add_loop_test(tests, the_largest_frame_may_trickle_in, 0, 2);
    tcase_add_loop_test(tests, an_endless_frame_is_not_kept, 0, 2);
    tcase_add_loop_test(tests, endless_headers_are_refused, 0, 2);
}
