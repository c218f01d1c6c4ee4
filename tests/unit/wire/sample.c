#include "tests/unit/wire/sample.h"

#include <string.h>

size_t sample_below(uint64_t *state, size_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)((*state >> 32) * bound >> 32);
}

static void put_character(struct buf *out, size_t character)
{
    const int extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    static const unsigned leads[] = {0, 0xC0, 0xE0, 0xF0};
    buf_putc(out, (char)(leads[extra] | character >> 6 * extra));
    for (int i = extra - 1; i >= 0; i--)
        buf_putc(out, (char)(0x80 | (character >> 6 * i & 0x3F)));
}

static size_t odd_character(uint64_t *state)
{
    static const size_t edges[] = {'\n',  '"',    '\\',   '\\',   0x7F,    0x80,    0x7FF,
                                   0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF};
    static const size_t bounds[] = {0x1F, 0x7FF, 0xD7FF, 0x10FFFF};
    if (sample_below(state, 2))
        return edges[sample_below(state, COUNT_OF(edges))];
    const size_t character = 1 + sample_below(state, bounds[sample_below(state, COUNT_OF(bounds))]);
    return character >= 0xD800 && character < 0xE000 ? 0xFFFD : character;
}

void sample_text(struct buf *out, uint64_t *state, size_t length)
{
    const size_t rarity = (size_t)1 << sample_below(state, 9), end = out->length + length;
    while (out->length < end)
        put_character(out, sample_below(state, rarity) ? ' ' + sample_below(state, 95)
                                                       : odd_character(state));
}

void sample_bytes(struct buf *out, uint64_t *state, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buf_putc(out, (char)sample_below(state, 256));
}

void sample_damage(struct buf *bytes, uint64_t *state)
{
    static const char special[] = "\"\\\n=u/\x80\xBF\xC0\xC2\xE0\xED\xF0\xF4\xF5";
    if (bytes->length == 0)
        return;
    const size_t place = sample_below(state, bytes->length);
    if (sample_below(state, 2))
        bytes->data[place] = special[sample_below(state, sizeof special)];
    else
        bytes->data[place] = (char)sample_below(state, 256);
}

bool sample_equals(const struct buf *expected, const char *data, size_t length)
{
    return length == expected->length && (!length || memcmp(expected->data, data, length) == 0);
}
