/* Holds the NEON loops to the portable ones, which test-simd holds to jansson. It needs only libc,
 * so that neon.sh can build it for an emulator. */
#include "src/base/simd.h"
#include "tests/unit/wire/sample.h"

#include <stdio.h>
#include <string.h>

#define ROUNDS 20000
#define LONGEST 600

typedef size_t converter(char *out, const char *in, size_t length);

static const struct simd *simd;

static void require(bool condition, const char *what, const struct buf *in)
{
    if (condition)
        return;
    fprintf(stderr, "%s: %s differs from the portable loop on:", simd->name, what);
    for (size_t i = 0; i < in->length; i++)
        fprintf(stderr, " %02x", (unsigned char)in->data[i]);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

static void convert(converter *loop, const struct buf *in, struct buf *out, size_t *written)
{
    buf_truncate(out, 0);
    char *room = buf_reserve(out, in->length * SIMD_ESCAPE_MAX + SIMD_SLACK);
    if (!room)
        abort();
    *written = loop(room, buf_text(in), in->length);
    buf_commit(out, *written == SIMD_INVALID ? 0 : *written);
}

/* Leaves what both gave in `out`. */
static void compare(converter *fast, converter *portable, const char *what, const struct buf *in,
                    struct buf *out)
{
    AUTO_BUF struct buf other = {0};
    size_t expected = 0, got = 0;
    convert(portable, in, out, &expected);
    convert(fast, in, &other, &got);
    require(got == expected && sample_equals(out, other.data, other.length), what, in);
}

#define COMPARE(loop, in, out) compare(simd->loop, simd_portable.loop, #loop, in, out)

static void compare_verdicts(const struct buf *in)
{
    const char *text = buf_text(in);
    require(simd->is_text(text, in->length) == simd_portable.is_text(text, in->length), "is_text",
            in);
}

static void try_random_input(uint64_t *state)
{
    AUTO_BUF struct buf text = {0}, bytes = {0}, coded = {0}, back = {0};
    sample_text(&text, state, sample_below(state, LONGEST));
    compare_verdicts(&text);
    COMPARE(escape, &text, &coded);
    COMPARE(unescape, &coded, &back);
    sample_damage(&coded, state);
    COMPARE(unescape, &coded, &back);
    buf_truncate(&text, sample_below(state, text.length + 1));
    sample_damage(&text, state);
    compare_verdicts(&text);

    sample_bytes(&bytes, state, sample_below(state, LONGEST));
    COMPARE(encode, &bytes, &coded);
    COMPARE(decode, &coded, &back);
    sample_damage(&coded, state);
    COMPARE(decode, &coded, &back);
}

/* Every pair of bytes with 0 to 2 continuations, at some place in two blocks. */
static void try_every_start(uint64_t *state)
{
    char filler[128];
    memset(filler, 'a', sizeof filler);
    AUTO_BUF struct buf text = {0};
    for (size_t round = 0; round < (size_t)3 * 0x10000; round++) {
        const char bytes[] = {(char)round, (char)(round >> 8), '\x80', '\xBF'};
        buf_truncate(&text, 0);
        buf_append(&text, filler, sample_below(state, sizeof filler));
        buf_append(&text, bytes, 2 + (round >> 16));
        buf_append(&text, filler, sample_below(state, 2) * 70);
        compare_verdicts(&text);
    }
}

int main(void)
{
    simd = simd_best();
    if (strcmp(simd->name, "neon") != 0) {
        fprintf(stderr, "this build runs %s, not neon\n", simd->name);
        return EXIT_FAILURE;
    }
    uint64_t state = 1;
    for (size_t round = 0; round < ROUNDS; round++)
        try_random_input(&state);
    try_every_start(&state);
    return EXIT_SUCCESS;
}
