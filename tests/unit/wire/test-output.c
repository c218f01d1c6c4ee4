#include "proto/output.h"
#include "src/base/base64.h"
#include "src/base/json.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire/sample.h"

#include <limits.h>
#include <string.h>

#define NOTICE(id, rest)                                                                           \
    "{\"jsonrpc\":\"2.0\",\"method\":\"output\",\"params\":{\"id\":" id                            \
    ",\"stream\":\"stdout\",\"data\":" rest "}}"

static bool is_text(const struct buf *bytes)
{
    AUTO_JSON json_t *string = json_stringn(buf_text(bytes), bytes->length);
    return string && strlen(buf_text(bytes)) == bytes->length;
}

static void decode_field(struct buf *out, const json_t *data, const json_t *encoding)
{
    if (encoding)
        base64_decode(out, json_string_value(data), json_string_length(data));
    else
        buf_append(out, json_string_value(data), json_string_length(data));
}

START_TEST(jansson_and_output_read_get_the_bytes_back)
{
    uint64_t state = 1;
    for (int round = 0; round < 600; round++) {
        AUTO_BUF struct buf bytes = {0}, frame = {0}, parsed = {0}, read = {0};
        sample_text(&bytes, &state, sample_below(&state, (size_t)1 << sample_below(&state, 16)));
        if (round % 3 == 0)
            sample_damage(&bytes, &state);
        const enum stream sent = round % 2 ? STREAM_STDERR : STREAM_STDOUT;
        output_write(&frame, FRAMING_LINES, "-42", sent, bytes.data, bytes.length);
        ck_assert_ptr_eq(strchr(frame.data, '\n'), frame.data + frame.length - 1);

        AUTO_JSON json_t *message = json_loads(frame.data, 0, NULL);
        const json_t *params = json_object_get(message, "params");
        const json_t *encoding = json_object_get(params, "encoding");
        decode_field(&parsed, json_object_get(params, "data"), encoding);
        ck_assert(sample_equals(&bytes, parsed.data, parsed.length) &&
                  !encoding == is_text(&bytes));
        ck_assert_str_eq(json_string_value(json_object_get(params, "stream")),
                         round % 2 ? "stderr" : "stdout");

        long long id;
        enum stream stream;
        ck_assert(output_read(frame.data, frame.length - 1, &id, &stream, &read));
        ck_assert(id == -42 && stream == sent && sample_equals(&bytes, read.data, read.length));
    }
}
END_TEST

START_TEST(other_frames_are_left_to_a_parser)
{
    static const char *const frames[] = {"",
                                         NOTICE("\"a\"", "\"x\""),
                                         NOTICE("01", "\"x\""),
                                         NOTICE("-", "\"x\""),
                                         NOTICE("1.5", "\"x\""),
                                         NOTICE("9223372036854775808", "\"x\""),
                                         NOTICE("1", "\""),
                                         NOTICE("1", "\"x\\\""),
                                         NOTICE("1", "\"x\",\"more\":\"y\""),
                                         NOTICE("1", "\"x\\u00e9\""),
                                         NOTICE("1", "\"x\xFF\""),
                                         NOTICE("1", "\"eHh4!\",\"encoding\":\"base64\"")};
    AUTO_BUF struct buf data = {0};
    long long id;
    enum stream stream;
    const char *lowest = NOTICE("-9223372036854775808", "\"kept\"");
    ck_assert(output_read(lowest, strlen(lowest), &id, &stream, &data) && id == LLONG_MIN);
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        ck_assert_msg(!output_read(frames[i], strlen(frames[i]), &id, &stream, &data), "%s",
                      frames[i]);
        ck_assert_str_eq(data.data, "kept");
    }
}
END_TEST

START_TEST(only_the_start_of_a_character_is_held_back)
{
    uint64_t state = 2;
    AUTO_BUF struct buf text = {0};
    for (int i = 0; i < 40; i++)
        sample_text(&text, &state, 50);
    for (size_t cut = 0, start = 0; cut <= text.length; cut++) {
        if ((text.data[cut] & 0xC0) != 0x80)
            start = cut;
        ck_assert_uint_eq(output_incomplete_tail(text.data, cut), cut - start);
    }
    static const char *const hopeless[] = {"\x80",     "\xC1",     "\xF5",         "\xE0\x9F",
                                           "\xED\xA0", "\xF0\x8F", "\xF4\x90\x80", "\xC3\xA9\x80"};
    for (size_t i = 0; i < COUNT_OF(hopeless); i++)
        ck_assert_uint_eq(output_incomplete_tail(hopeless[i], strlen(hopeless[i])), 0);
}
END_TEST

static json_t *capture_in_pieces(const struct buf *bytes, size_t limit, uint64_t *state)
{
    struct capture capture = {.limit = limit};
    const size_t step = 1 + sample_below(state, 300);
    for (size_t at = 0; at < bytes->length; at += step)
        capture_add(&capture, bytes->data + at, min_size(step, bytes->length - at));
    json_t *result = json_object();
    ck_assert(capture.head.length + capture.tail.length <= 2 * limit &&
              capture_report(&capture, "out", result));
    capture_free(&capture);
    return result;
}

START_TEST(a_capture_keeps_both_ends_and_counts_the_rest)
{
    uint64_t state = 3;
    for (int round = 0; round < 1500; round++) {
        AUTO_BUF struct buf bytes = {0}, kept = {0}, expected = {0};
        (round % 3 ? sample_text : sample_bytes)(&bytes, &state, sample_below(&state, 800));
        const size_t limit = sample_below(&state, (size_t)1 << sample_below(&state, 12));
        AUTO_JSON json_t *result = capture_in_pieces(&bytes, limit, &state);
        const json_t *encoding = json_object_get(result, "out_encoding");
        decode_field(&kept, json_object_get(result, "out"), encoding);

        const size_t cut = (size_t)json_integer_value(json_object_get(result, "out_truncated"));
        const size_t cut_at = (size_t)json_integer_value(json_object_get(result, "out_cut_at"));
        buf_append(&expected, buf_text(&bytes), cut_at);
        buf_append(&expected, buf_text(&bytes) + cut_at + cut, bytes.length - cut_at - cut);
        ck_assert(sample_equals(&expected, kept.data, kept.length));
        ck_assert(encoding ? !is_text(&bytes) : is_text(&kept));
        ck_assert(bytes.length <= limit ? cut == 0
                                        : kept.length <= limit && kept.length + 6 >= limit &&
                                              cut_at <= limit / 2 && cut_at + 3 >= limit / 2);
    }
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_test(tests, jansson_and_output_read_get_the_bytes_back);
    tcase_add_test(tests, other_frames_are_left_to_a_parser);
    tcase_add_test(tests, only_the_start_of_a_character_is_held_back);
    tcase_add_test(tests, a_capture_keeps_both_ends_and_counts_the_rest);
}
