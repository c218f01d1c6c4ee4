/* Every variant that this processor runs, against jansson and a bit-by-bit base64. */
#include "src/base/base64.h"
#include "src/base/json.h"
#include "src/base/simd.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire/sample.h"

#include <string.h>

#define ROUNDS 3000
#define LONGEST 600
#define ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

/* Unlike ck_assert, which reports each pass to the parent process, this is free. */
#define EXPECT(condition, round)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("%s, case %zu: %s", simd->name, (size_t)(round), #condition);             \
    } while (0)

typedef size_t converter(char *out, const char *in, size_t length);

/* With nothing after it, so that a sanitizer sees a read past the end. */
static char *exact_copy(const struct buf *in)
{
    char *copy = malloc(in->length ? in->length : 1);
    if (!copy)
        abort();
    return memcpy(copy, buf_text(in), in->length);
}

/* Whether `convert` gives `expected`, or refuses when that is NULL, within the promised room. */
static bool gives(converter *convert, const struct buf *in, const struct buf *expected)
{
    AUTO_FREE char *copy = exact_copy(in);
    AUTO_FREE char *out = malloc((expected ? expected->length : in->length) + SIMD_SLACK);
    const size_t written = convert(out, copy, in->length);
    return expected ? sample_equals(expected, out, written) : written == SIMD_INVALID;
}

static bool judges_as_jansson(const struct simd *simd, const struct buf *in)
{
    AUTO_FREE char *copy = exact_copy(in);
    AUTO_JSON json_t *string = json_stringn(buf_text(in), in->length);
    return simd->is_text(copy, in->length) == (string && strlen(buf_text(in)) == in->length);
}

START_TEST(text_is_judged_as_jansson_does)
{
    const struct simd *simd = simd_variants()[_i];
    uint64_t state = 1;
    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO_BUF struct buf text = {0};
        sample_text(&text, &state, sample_below(&state, LONGEST));
        EXPECT(simd->is_text(text.data, text.length), round);
        buf_truncate(&text, sample_below(&state, text.length + 1));
        EXPECT(judges_as_jansson(simd, &text), round);
        sample_damage(&text, &state);
        EXPECT(judges_as_jansson(simd, &text), round);
    }
}
END_TEST

/* Every pair of bytes with 0 to 2 continuations, moving over the edges of blocks and input. */
START_TEST(every_start_of_a_character_is_judged)
{
    const struct simd *simd = simd_variants()[_i];
    static const size_t places[] = {0, 14, 31, 60, 61, 62, 63, 64, 125, 126, 127};
    char filler[128];
    memset(filler, 'a', sizeof filler);
    uint64_t state = 2;
    AUTO_BUF struct buf text = {0};
    for (size_t round = 0; round < 3 * 0x10000; round++) {
        const char bytes[] = {(char)round, (char)(round >> 8), '\x80', '\xBF'};
        buf_truncate(&text, 0);
        buf_append(&text, filler, places[sample_below(&state, COUNT_OF(places))]);
        buf_append(&text, bytes, 2 + (round >> 16));
        buf_append(&text, filler, sample_below(&state, 2) * 70);
        EXPECT(judges_as_jansson(simd, &text), round);
    }
}
END_TEST

static void escape_with_jansson(struct buf *out, const struct buf *text, size_t flags)
{
    AUTO_JSON json_t *string = json_stringn(buf_text(text), text->length);
    AUTO_FREE char *json = json_dumps(string, JSON_ENCODE_ANY | flags);
    buf_append(out, json + 1, strlen(json) - 2);
}

START_TEST(escapes_match_jansson)
{
    const struct simd *simd = simd_variants()[_i];
    uint64_t state = 3;
    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO_BUF struct buf text = {0}, escaped = {0}, slashed = {0};
        sample_text(&text, &state, sample_below(&state, LONGEST));
        escape_with_jansson(&escaped, &text, 0);
        escape_with_jansson(&slashed, &text, JSON_ESCAPE_SLASH);
        EXPECT(gives(simd->escape, &text, &escaped), round);
        EXPECT(gives(simd->unescape, &escaped, &text), round);
        EXPECT(gives(simd->unescape, &slashed, &text), round);
    }
}
END_TEST

START_TEST(runs_of_one_byte_round_trip)
{
    const struct simd *simd = simd_variants()[_i];
    for (size_t byte = 1; byte < 0x80; byte++) {
        AUTO_BUF struct buf text = {0}, escaped = {0};
        buf_append(&text, "abcdef", byte % 7);
        while (text.length < 300)
            buf_putc(&text, (char)byte);
        escape_with_jansson(&escaped, &text, 0);
        EXPECT(gives(simd->escape, &text, &escaped), byte);
        EXPECT(gives(simd->unescape, &escaped, &text), byte);
    }
}
END_TEST

START_TEST(damaged_strings_are_read_as_jansson_does)
{
    const struct simd *simd = simd_variants()[_i];
    uint64_t state = 4;
    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO_BUF struct buf text = {0}, escaped = {0}, json = {0}, expected = {0};
        sample_text(&text, &state, sample_below(&state, LONGEST));
        escape_with_jansson(&escaped, &text, 0);
        sample_damage(&escaped, &state);

        /* With ASCII alone, a high byte in jansson's answer came from a \u that is left to it. */
        for (size_t i = 0; i < escaped.length; i++)
            if (escaped.data[i] & 0x80)
                escaped.data[i] = '~';
        buf_putc(&json, '"');
        buf_append(&json, escaped.data, escaped.length);
        buf_putc(&json, '"');
        AUTO_JSON json_t *string = json_loadb(json.data, json.length, JSON_DECODE_ANY, NULL);
        bool readable = string != NULL;
        buf_append(&expected, json_string_value(string), json_string_length(string));
        for (size_t i = 0; i < expected.length; i++)
            readable = readable && !(expected.data[i] & 0x80);
        EXPECT(gives(simd->unescape, &escaped, readable ? &expected : NULL), round);
    }
}
END_TEST

static void encode_by_bits(struct buf *out, const struct buf *in)
{
    for (size_t first = 0; first < in->length * 8; first += 6) {
        unsigned sextet = 0;
        for (size_t bit = first; bit < first + 6; bit++)
            sextet = sextet << 1 | ((unsigned char)in->data[bit / 8] >> (7 - bit % 8) & 1);
        buf_putc(out, ALPHABET[sextet]);
    }
}

START_TEST(base64_matches_its_definition)
{
    const struct simd *simd = simd_variants()[_i];
    uint64_t state = 5;
    for (size_t length = 0; length < LONGEST; length++) {
        AUTO_BUF struct buf bytes = {0}, text = {0};
        sample_bytes(&bytes, &state, length);
        encode_by_bits(&text, &bytes);
        EXPECT(gives(simd->encode, &bytes, &text), length);
        EXPECT(gives(simd->decode, &text, &bytes), length);
    }
}
END_TEST

START_TEST(base64_refuses_any_other_byte_anywhere)
{
    const struct simd *simd = simd_variants()[_i];
    char text[135], out[sizeof text + SIMD_SLACK];
    for (size_t round = 0; round < 256 * sizeof text; round++) {
        const char byte = (char)round;
        memset(text, 'Q', sizeof text);
        text[round / 256] = byte;
        const bool is_letter = byte && strchr(ALPHABET, byte);
        EXPECT((simd->decode(out, text, sizeof text) != SIMD_INVALID) == is_letter, round);
    }
}
END_TEST

START_TEST(base64_pads_and_leaves_the_buffer_alone_on_failure)
{
    AUTO_BUF struct buf out = {0};
    for (size_t length = 0; length <= 4; length++)
        base64_encode(&out, "foob", length);
    ck_assert_str_eq(buf_text(&out), "Zg==Zm8=Zm9vZm9vYg==");

    buf_truncate(&out, 0);
    static const char *const good[] = {"", "Zg==", "Zg", "Zm8=", "Zm8"};
    static const char *const bad[] = {
        "Z", "Zg=", "Z===", "====", "=", "Zg==Zg==", "Zm9v\n", "Zm9vZ"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        ck_assert(base64_decode(&out, good[i], strlen(good[i])));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!base64_decode(&out, bad[i], strlen(bad[i])), "%s", bad[i]);
    ck_assert_str_eq(buf_text(&out), "fffofo");
}
END_TEST

void unit_register(TCase *tests)
{
    int variants = 0;
    while (simd_variants()[variants])
        variants++;
    tcase_add_loop_test(tests, text_is_judged_as_jansson_does, 0, variants);
    tcase_add_loop_test(tests, every_start_of_a_character_is_judged, 0, variants);
    tcase_add_loop_test(tests, escapes_match_jansson, 0, variants);
    tcase_add_loop_test(tests, runs_of_one_byte_round_trip, 0, variants);
    tcase_add_loop_test(tests, damaged_strings_are_read_as_jansson_does, 0, variants);
    tcase_add_loop_test(tests, base64_matches_its_definition, 0, variants);
    tcase_add_loop_test(tests, base64_refuses_any_other_byte_anywhere, 0, variants);
    tcase_add_test(tests, base64_pads_and_leaves_the_buffer_alone_on_failure);
}
