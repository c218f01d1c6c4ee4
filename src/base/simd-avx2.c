/* AVX2, chosen at run time. Base64 follows Muła and Lemire's method of shuffles and multiplies. */
#include "src/base/simd.h"

#ifdef SIMD_X86
#include <immintrin.h>
#include <stdint.h>

#define TARGET __attribute__((target("avx2,bmi")))
typedef unsigned char vec __attribute__((vector_size(32)));
typedef signed char svec __attribute__((vector_size(32)));

/* Shuffles work within each half of a vector. */
#define TWICE(...) ((vec){__VA_ARGS__, __VA_ARGS__})

TARGET static inline uint64_t top_bits(vec bytes)
{
    return (unsigned)_mm256_movemask_epi8((__m256i)bytes);
}

TARGET static inline bool any(vec bytes)
{
    return top_bits(bytes) != 0;
}

TARGET static inline vec above(vec bytes, char bound)
{
    return (vec)_mm256_subs_epu8((__m256i)bytes, _mm256_set1_epi8(bound));
}

TARGET static inline vec lower(vec a, vec b)
{
    return (vec)_mm256_min_epu8((__m256i)a, (__m256i)b);
}

TARGET static inline uint64_t gather(const vec found[2])
{
    return top_bits(found[0]) | top_bits(found[1]) << 32;
}

#include "src/base/simd-text.h"

TARGET static inline vec look_up(vec table, vec places)
{
    return (vec)_mm256_shuffle_epi8((__m256i)table, (__m256i)places);
}

/* Spreads 24 bytes over 32, six bits each. Reads 28. */
TARGET static inline vec to_sextets(const char *in)
{
    const vec bytes = (vec)_mm256_loadu2_m128i((const void *)(in + 12), (const void *)in);
    const __m256i pairs =
        (__m256i)look_up(bytes, TWICE(1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10));

    /* The multiplies shift the two halves of each 32 bits by different amounts. */
    return (vec)(_mm256_mulhi_epu16(pairs & _mm256_set1_epi32(0x0FC0FC00),
                                    _mm256_set1_epi32(1 << 26 | 1 << 6)) |
                 _mm256_mullo_epi16(pairs & _mm256_set1_epi32(0x003F03F0),
                                    _mm256_set1_epi32(1 << 24 | 1 << 4)));
}

/* How far a letter lies from its sextet, modulo 256. */
#define GAP(letter, sextet) (unsigned char)((letter) - (sextet))
#define DIGIT GAP('0', 52)

TARGET static size_t encode(char *out, const char *in, size_t length)
{
    const vec gaps = TWICE(GAP('A', 0), GAP('a', 26), DIGIT, DIGIT, DIGIT, DIGIT, DIGIT, DIGIT,
                           DIGIT, DIGIT, DIGIT, DIGIT, GAP('+', 62), GAP('/', 63), 0, 0);
    size_t at = 0, written = 0;
    for (; length - at >= sizeof(vec); at += 24, written += 32) {
        const vec sextets = to_sextets(in + at);
        const vec run = above(sextets, 51) - (vec)((svec)sextets > 25);
        store(out + written, sextets + look_up(gaps, run));
    }
    return written + simd_portable.encode(out + written, in + at, length - at);
}

/* Packs 32 sextets into the first 24 bytes. */
TARGET static inline vec from_sextets(vec sextets)
{
    const __m256i twelves = _mm256_maddubs_epi16((__m256i)sextets, _mm256_set1_epi16(1 << 8 | 64));
    const vec groups = (vec)_mm256_madd_epi16(twelves, _mm256_set1_epi32(1 << 16 | 4096));
    const vec halves = look_up(groups, TWICE(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, 0, 0, 0, 0));
    return (vec)_mm256_permutevar8x32_epi32((__m256i)halves,
                                            _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
}

TARGET static size_t decode(char *out, const char *in, size_t length)
{
    /* A byte is a letter if its column of the ASCII chart lists its row. Bytes above 127 have
     * no row. '/' takes the gap of row 1, which is free. */
    const vec row_bits = TWICE(1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0);
    const vec columns = TWICE(0xA8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF0,
                              0x54, 0x50, 0x50, 0x50, 0x54);
    const vec gaps = TWICE(0, GAP('/', 63), GAP('+', 62), DIGIT, GAP('A', 0), GAP('A', 0),
                           GAP('a', 26), GAP('a', 26), 0, 0, 0, 0, 0, 0, 0, 0);
    size_t at = 0, written = 0;
    for (; length - at >= sizeof(vec); at += 32, written += 24) {
        const vec letters = load(in + at);
        const vec row = (vec)_mm256_srli_epi16((__m256i)letters, 4) & 15;
        if (any((vec)((look_up(columns, letters) & look_up(row_bits, row)) == 0)))
            return SIMD_INVALID;
        store(out + written, from_sextets(letters - look_up(gaps, row + (vec)(letters == '/'))));
    }
    return simd_finish(written, simd_portable.decode(out + written, in + at, length - at));
}

const struct simd simd_avx2 = {"avx2", is_text, escape, unescape, encode, decode};
#endif
