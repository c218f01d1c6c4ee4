/* The text loops, written once over the compiler's vector types. A variant defines these first:
 *
 *   vec, svec             vectors of unsigned and of signed bytes
 *   TARGET                attributes that enable its instructions
 *   any(vec)              whether some byte has its top bit set
 *   above(vec, n)         each byte less n, stopping at 0
 *   lower(vec, vec)       each byte's minimum
 *   gather(vec[LANES])    one bit for each byte of a block, from bytes that are 0 or 255
 */
#pragma once

#include "src/base/simd-escape.h"

#include <stdint.h>

#define BLOCK ((size_t)64)
#define LANES (BLOCK / sizeof(vec))
#define EACH_LANE(i) _Pragma("GCC unroll 4") for (size_t i = 0; (i) < LANES; (i)++)

/* The bytes that come before a character's last. */
#define CONTEXT 3

TARGET static inline vec load(const char *in)
{
    vec bytes;
    memcpy(&bytes, in, sizeof bytes);
    return bytes;
}

TARGET static inline void store(char *out, vec bytes)
{
    memcpy(out, &bytes, sizeof bytes);
}

TARGET static inline void copy_block(char *out, const char *in)
{
    EACH_LANE (i)
        store(out + i * sizeof(vec), load(in + i * sizeof(vec)));
}

/* Sets the top bit of each byte that is NUL or cannot follow the CONTEXT bytes before it. */
TARGET static inline vec text_faults(const char *in)
{
    const vec byte = load(in), previous = load(in - 1);
    const vec must_continue = above(previous, 0xC0 - 0x80) | above(load(in - 2), 0xE0 - 0x80) |
                              above(load(in - 3), 0xF0 - 0x80);
    const vec continues = (vec)((svec)byte < -0x40);
    const vec banned = (vec)(byte == 0) | (vec)((byte & 0xFE) == 0xC0) | above(byte, 0xF5 - 0x80);

    /* Overlong forms, surrogates and what lies past U+10FFFF show in the second byte: the first
     * may not be E0 below A0, else ED; nor F0 below 90, else F4. */
    const vec not_three = 0xED ^ ((vec)((svec)byte < -0x60) & (0xED ^ 0xE0));
    const vec not_four = 0xF4 ^ ((vec)((svec)byte < -0x70) & (0xF4 ^ 0xF0));
    return (must_continue ^ continues) | banned | (vec)(previous == not_three) |
           (vec)(previous == not_four);
}

/* Reads CONTEXT bytes before the block too. */
TARGET static inline bool block_is_text(const char *in)
{
    vec high = load(in - CONTEXT), least = load(in);
    EACH_LANE (i) {
        high |= load(in + i * sizeof(vec));
        least = lower(least, load(in + i * sizeof(vec)));
    }
    if (!any(high | (vec)(least == 0)))
        return true;
    vec faults = {0};
    EACH_LANE (i)
        faults |= text_faults(in + i * sizeof(vec));
    return !any(faults);
}

/* Checks up to a block from `at` with spaces around the input, which expose a cut character. */
TARGET static bool edge_is_text(const char *in, size_t at, size_t length)
{
    char padded[CONTEXT + BLOCK];
    const size_t before = at ? CONTEXT : 0, rest = length - at < BLOCK ? length - at : BLOCK;
    memset(padded, ' ', sizeof padded);
    memcpy(padded + CONTEXT - before, in + at - before, before + rest);
    return block_is_text(padded + CONTEXT);
}

TARGET static bool is_text(const char *in, size_t length)
{
    if (length == 0)
        return true;
    if (!edge_is_text(in, 0, length))
        return false;
    size_t at = BLOCK;
    for (; at + BLOCK <= length; at += BLOCK)
        if (!block_is_text(in + at))
            return false;
    return at > length || edge_is_text(in, at, length);
}

/* One bit for each byte of the block that a JSON string cannot hold as it is. */
TARGET static inline uint64_t find_specials(const char *in)
{
    vec found[LANES];
    EACH_LANE (i) {
        /* Flipping one bit puts the quote just above the controls, so one test finds both. */
        const vec byte = load(in + i * sizeof(vec));
        found[i] = (vec)(above(byte ^ ('"' ^ ' '), ' ') == 0) | (vec)(byte == '\\');
    }
    return gather(found);
}

/* Both loops copy a whole block, then mend each special byte and copy what follows it again.
 * That reads up to two blocks ahead. */
TARGET static size_t escape(char *out, const char *in, size_t length)
{
    char *to = out;
    size_t at = 0;
    for (; length - at >= 2 * BLOCK; at += BLOCK, to += BLOCK) {
        const char *from = in + at;
        copy_block(to, from);
        for (uint64_t specials = find_specials(from); specials; specials &= specials - 1) {
            const size_t place = (size_t)__builtin_ctzll(specials);
            to += simd_escape_one(to + place, from[place]) - 1;
            copy_block(to + place + 1, from + place + 1);
        }
    }
    return (size_t)(to - out) + simd_portable.escape(to, in + at, length - at);
}

TARGET static size_t unescape(char *out, const char *in, size_t length)
{
    size_t at = 0, dropped = 0;
    size_t resume = 0; /* where the last escape ended; it may cover specials and cross blocks */
    for (; length - at >= 2 * BLOCK + SIMD_ESCAPE_MAX; at += BLOCK) {
        if (resume <= at)
            copy_block(out + at - dropped, in + at);
        for (uint64_t specials = find_specials(in + at); specials; specials &= specials - 1) {
            const size_t place = at + (size_t)__builtin_ctzll(specials);
            if (place < resume)
                continue;
            const size_t used = simd_unescape_one(out + place - dropped, in + place, BLOCK);
            if (used == 0)
                return SIMD_INVALID;
            resume = place + used;
            dropped += used - 1;
            copy_block(out + resume - dropped, in + resume);
        }
    }
    at = resume > at ? resume : at;
    return simd_finish(at - dropped,
                       simd_portable.unescape(out + at - dropped, in + at, length - at));
}
