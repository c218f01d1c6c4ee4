/* Writes or reads one JSON escape. Shared by all the SIMD variants. */
#pragma once

#include "src/base/simd.h"

#include <string.h>

struct simd_escape {
    char text[7];
    unsigned char length;
};

/* Indexed by a byte that needs escaping, and by the letter after a backslash. */
extern const struct simd_escape simd_escapes['\\' + 1];
extern const char simd_unescapes[256];

static inline bool simd_is_special(unsigned char byte)
{
    return byte < ' ' || byte == '"' || byte == '\\';
}

/* Returns the length of the escape. */
static inline size_t simd_escape_one(char *out, char byte)
{
    const struct simd_escape *escape = &simd_escapes[(unsigned char)byte];
    memcpy(out, escape, sizeof *escape);
    return escape->length;
}

size_t simd_unescape_hex(char *out, const char *in, size_t length);

/* Writes one byte. Returns the length of its escape, or 0 if `in` does not start with one. */
static inline size_t simd_unescape_one(char *out, const char *in, size_t length)
{
    if (length < 2 || in[0] != '\\')
        return 0;
    *out = simd_unescapes[(unsigned char)in[1]];
    return *out ? 2 : simd_unescape_hex(out, in, length);
}
