/* The loops that validate, escape and base64-encode a command's output, with one variant for each
 * instruction set. Most callers want simd_best(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#if defined(__x86_64__)
#define SIMD_X86
#elif defined(__AARCH64EL__)
#define SIMD_NEON
#endif

/* A loop may overwrite this many bytes past the length that it returns, so `out` needs that
 * room. */
#define SIMD_SLACK 128

/* The most that one byte becomes in a JSON string. */
#define SIMD_ESCAPE_MAX 6

#define SIMD_INVALID ((size_t)-1)

/* Those with an `out` return the number of bytes written, or SIMD_INVALID. */
struct simd {
    const char *name;

    /* Whether it is valid UTF-8 without NUL. */
    bool (*is_text)(const char *in, size_t length);

    /* To and from the inside of a JSON string. Bytes above 127 pass unchecked, and \u escapes
     * are for ASCII other than NUL. */
    size_t (*escape)(char *out, const char *in, size_t length);
    size_t (*unescape)(char *out, const char *in, size_t length);

    /* To and from base64, without padding. */
    size_t (*encode)(char *out, const char *in, size_t length);
    size_t (*decode)(char *out, const char *in, size_t length);
};

/* The variants that this processor runs, fastest first, then NULL. */
const struct simd *const *simd_variants(void);

static inline const struct simd *simd_best(void)
{
    return simd_variants()[0];
}

/* The vector variants pass their last few bytes to the portable one. */
extern const struct simd simd_portable, simd_sse2, simd_avx2, simd_neon;

/* Adds the portable variant's result to the bytes already written, keeping SIMD_INVALID. */
static inline size_t simd_finish(size_t written, size_t rest)
{
    return rest == SIMD_INVALID ? rest : written + rest;
}

/* Base64's letters, and each byte's place among them or 255. */
extern const char simd_alphabet[];
extern const unsigned char simd_sextets[256];
