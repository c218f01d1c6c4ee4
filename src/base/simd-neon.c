/* NEON, which every arm64 processor has. */
#include "src/base/simd.h"

#ifdef SIMD_NEON
#include <arm_neon.h>
#include <stdint.h>

#define TARGET
typedef uint8x16_t vec;
typedef int8x16_t svec;

static inline bool any(vec bytes)
{
    return vmaxvq_u8(bytes) >= 0x80;
}

static inline vec above(vec bytes, uint8_t bound)
{
    return vqsubq_u8(bytes, vdupq_n_u8(bound));
}

static inline vec lower(vec a, vec b)
{
    return vminq_u8(a, b);
}

static inline uint64_t gather(const vec found[4])
{
    const vec bit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const vec nibbles = vpaddq_u8(vpaddq_u8(found[0] & bit, found[1] & bit),
                                  vpaddq_u8(found[2] & bit, found[3] & bit));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(nibbles, nibbles)), 0);
}

#include "src/base/simd-text.h"

static size_t encode(char *out, const char *in, size_t length)
{
    const uint8x16x4_t alphabet = vld1q_u8_x4((const uint8_t *)simd_alphabet);
    size_t at = 0, written = 0;
    for (; length - at >= 48; at += 48, written += 64) {
        const uint8x16x3_t bytes = vld3q_u8((const uint8_t *)in + at);
        const vec a = bytes.val[0], b = bytes.val[1], c = bytes.val[2];
        const uint8x16x4_t letters = {{
            vqtbl4q_u8(alphabet, a >> 2),
            vqtbl4q_u8(alphabet, (a << 4 | b >> 4) & 63),
            vqtbl4q_u8(alphabet, (b << 2 | c >> 6) & 63),
            vqtbl4q_u8(alphabet, c & 63),
        }};
        vst4q_u8((uint8_t *)out + written, letters);
    }
    return written + simd_portable.encode(out + written, in + at, length - at);
}

/* simd_sextets for ASCII; a table look-up reaches 64 entries. */
struct tables {
    uint8x16x4_t low, high;
};

/* Sets the top bit for what is not a letter. */
static inline vec to_sextets(const struct tables *tables, vec letters)
{
    return vqtbx4q_u8(vqtbl4q_u8(tables->low, letters), tables->high, letters - 64) |
           (letters & 0x80);
}

static size_t decode(char *out, const char *in, size_t length)
{
    const struct tables tables = {vld1q_u8_x4(simd_sextets), vld1q_u8_x4(simd_sextets + 64)};
    size_t at = 0, written = 0;
    for (; length - at >= 64; at += 64, written += 48) {
        const uint8x16x4_t letters = vld4q_u8((const uint8_t *)in + at);
        const vec a = to_sextets(&tables, letters.val[0]), b = to_sextets(&tables, letters.val[1]);
        const vec c = to_sextets(&tables, letters.val[2]), d = to_sextets(&tables, letters.val[3]);
        if (any(a | b | c | d))
            return SIMD_INVALID;
        const uint8x16x3_t bytes = {{a << 2 | b >> 4, b << 4 | c >> 2, c << 6 | d}};
        vst3q_u8((uint8_t *)out + written, bytes);
    }
    return simd_finish(written, simd_portable.decode(out + written, in + at, length - at));
}

const struct simd simd_neon = {"neon", is_text, escape, unescape, encode, decode};
#endif
