/* SSE2, which every x86-64 processor has. */
#include "src/base/simd.h"

#ifdef SIMD_X86
#include <emmintrin.h>
#include <stdint.h>

#define TARGET
typedef unsigned char vec __attribute__((vector_size(16)));
typedef signed char svec __attribute__((vector_size(16)));
typedef uint32_t vec32 __attribute__((vector_size(16)));
typedef uint64_t vec64 __attribute__((vector_size(16)));

static inline uint64_t top_bits(vec bytes)
{
    return (unsigned)_mm_movemask_epi8((__m128i)bytes);
}

static inline bool any(vec bytes)
{
    return top_bits(bytes) != 0;
}

static inline vec above(vec bytes, char bound)
{
    return (vec)_mm_subs_epu8((__m128i)bytes, _mm_set1_epi8(bound));
}

static inline vec lower(vec a, vec b)
{
    return (vec)_mm_min_epu8((__m128i)a, (__m128i)b);
}

static inline uint64_t gather(const vec found[4])
{
    return top_bits(found[0]) | top_bits(found[1]) << 16 | top_bits(found[2]) << 32 |
           top_bits(found[3]) << 48;
}

#include "src/base/simd-text.h"

static inline uint32_t load_group(const char *in)
{
    uint32_t group;
    memcpy(&group, in, sizeof group);
    return group;
}

/* Each run of base64's alphabet lies at its own distance from the sextets that it stands for. */
static inline vec to_letters(vec sextets)
{
    const svec value = (svec)sextets;
    return sextets + 'A' + ((vec)(value > 25) & ('a' - 26 - 'A')) -
           ((vec)(value > 51) & (('a' - 26) - ('0' - 52))) -
           ((vec)(value > 61) & (('0' - 52) - ('+' - 62))) +
           ((vec)(value > 62) & (('/' - 63) - ('+' - 62)));
}

static size_t encode(char *out, const char *in, size_t length)
{
    size_t at = 0, written = 0;
    for (; length - at >= sizeof(vec); at += 12, written += 16) {
        const vec32 group = {load_group(in + at), load_group(in + at + 3), load_group(in + at + 6),
                             load_group(in + at + 9)};
        const vec32 sextets = (group >> 2 & 0x3F) | (group << 12 & 0x3000) | (group >> 4 & 0xF00) |
                              (group << 10 & 0x3C0000) | (group >> 6 & 0x30000) |
                              (group << 8 & 0x3F000000);
        store(out + written, to_letters((vec)sextets));
    }
    return written + simd_portable.encode(out + written, in + at, length - at);
}

static inline vec within(vec bytes, unsigned char first, char count)
{
    return (vec)(above(bytes - first, (char)(count - 1)) == 0);
}

static size_t decode(char *out, const char *in, size_t length)
{
    size_t at = 0, written = 0;
    for (; length - at >= sizeof(vec); at += 16, written += 12) {
        const vec letters = load(in + at);
        const vec upper = within(letters, 'A', 26), small = within(letters, 'a', 26);
        const vec digit = within(letters, '0', 10);
        const vec plus = (vec)(letters == '+'), slash = (vec)(letters == '/');
        if (any(~(upper | small | digit | plus | slash)))
            return SIMD_INVALID;
        const vec32 sextets =
            (vec32)(letters - ((upper & 'A') | (small & ('a' - 26))) +
                    ((digit & (52 - '0')) | (plus & (62 - '+')) | (slash & (63 - '/'))));
        const vec64 groups = (vec64)((sextets << 2 & 0xFC) | (sextets >> 12 & 0x3) |
                                     (sextets << 4 & 0xF000) | (sextets >> 10 & 0xF00) |
                                     (sextets << 6 & 0xC00000) | (sextets >> 8 & 0x3F0000));
        const vec64 pairs = (groups & 0xFFFFFF) | (groups >> 32 << 24);
        const uint64_t first = pairs[0], second = pairs[1];
        memcpy(out + written, &first, sizeof first);
        memcpy(out + written + 6, &second, sizeof second);
    }
    return simd_finish(written, simd_portable.decode(out + written, in + at, length - at));
}

const struct simd simd_sse2 = {"sse2", is_text, escape, unescape, encode, decode};
#endif
