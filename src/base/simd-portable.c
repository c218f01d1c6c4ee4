/* Plain C, a 64-bit word at a time where that helps. */
#include "src/base/simd-escape.h"
#include "src/base/text.h"

#define WORD sizeof(uint64_t)
#define EACH(byte) (UINT64_C(0x0101010101010101) * (byte))

const struct simd_escape simd_escapes['\\' + 1] = {
    {"\\u0000", 6}, {"\\u0001", 6}, {"\\u0002", 6},      {"\\u0003", 6},       {"\\u0004", 6},
    {"\\u0005", 6}, {"\\u0006", 6}, {"\\u0007", 6},      {"\\b", 2},           {"\\t", 2},
    {"\\n", 2},     {"\\u000B", 6}, {"\\f", 2},          {"\\r", 2},           {"\\u000E", 6},
    {"\\u000F", 6}, {"\\u0010", 6}, {"\\u0011", 6},      {"\\u0012", 6},       {"\\u0013", 6},
    {"\\u0014", 6}, {"\\u0015", 6}, {"\\u0016", 6},      {"\\u0017", 6},       {"\\u0018", 6},
    {"\\u0019", 6}, {"\\u001A", 6}, {"\\u001B", 6},      {"\\u001C", 6},       {"\\u001D", 6},
    {"\\u001E", 6}, {"\\u001F", 6}, ['"'] = {"\\\"", 2}, ['\\'] = {"\\\\", 2},
};

const char simd_unescapes[256] = {
    ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

const char simd_alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

#define IN_RUN(c, first, last, start)                                                              \
    (((c) >= (first) && (c) <= (last)) * ((c) - (first) + (start)-255))
#define SEXTET(c)                                                                                  \
    (255 + IN_RUN(c, 'A', 'Z', 0) + IN_RUN(c, 'a', 'z', 26) + IN_RUN(c, '0', '9', 52) +            \
     IN_RUN(c, '+', '+', 62) + IN_RUN(c, '/', '/', 63))
#define SEXTETS_4(c) SEXTET(c), SEXTET((c) + 1), SEXTET((c) + 2), SEXTET((c) + 3)
#define SEXTETS_16(c) SEXTETS_4(c), SEXTETS_4((c) + 4), SEXTETS_4((c) + 8), SEXTETS_4((c) + 12)
#define SEXTETS_64(c)                                                                              \
    SEXTETS_16(c), SEXTETS_16((c) + 16), SEXTETS_16((c) + 32), SEXTETS_16((c) + 48)

const unsigned char simd_sextets[256] = {SEXTETS_64(0), SEXTETS_64(64), SEXTETS_64(128),
                                         SEXTETS_64(192)};

static uint64_t load_word(const char *in)
{
    uint64_t word;
    memcpy(&word, in, sizeof word);
    return word;
}

static bool has_byte_below(uint64_t word, unsigned bound)
{
    return (word - EACH(bound)) & ~word & EACH(0x80);
}

static bool is_text(const char *in, size_t length)
{
    for (size_t at = 0; at < length;) {
        const uint64_t word = length - at >= WORD ? load_word(in + at) : 0;
        if (!(word & EACH(0x80)) && !has_byte_below(word, 1)) {
            at += WORD;
            continue;
        }
        uint32_t character = 0;
        const size_t size = text_decode(in + at, length - at, &character);
        if (size == 0 || character == 0)
            return false;
        at += size;
    }
    return true;
}

/* Copies up to the first byte that a JSON string cannot hold as it is. Returns how many. */
static inline size_t copy_plain(char *out, const char *in, size_t length)
{
    size_t at = 0;
    for (; length - at >= WORD; at += WORD) {
        const uint64_t word = load_word(in + at);
        if (has_byte_below(word, ' ') || has_byte_below(word ^ EACH('"'), 1) ||
            has_byte_below(word ^ EACH('\\'), 1))
            break;
        memcpy(out + at, &word, WORD);
    }
    for (; at < length && !simd_is_special((unsigned char)in[at]); at++)
        out[at] = in[at];
    return at;
}

static size_t escape(char *out, const char *in, size_t length)
{
    size_t written = 0;
    for (size_t at = 0; at < length;) {
        const size_t plain = copy_plain(out + written, in + at, length - at);
        at += plain;
        written += plain;
        if (at < length)
            written += simd_escape_one(out + written, in[at++]);
    }
    return written;
}

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    const int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 0x100;
}

size_t simd_unescape_hex(char *out, const char *in, size_t length)
{
    if (length < SIMD_ESCAPE_MAX || memcmp(in, "\\u00", 4) != 0)
        return 0;
    const int value = hex_value(in[4]) * 16 + hex_value(in[5]);
    *out = (char)value;
    return value > 0 && value < 0x80 ? SIMD_ESCAPE_MAX : 0;
}

static size_t unescape(char *out, const char *in, size_t length)
{
    size_t written = 0;
    for (size_t at = 0; at < length;) {
        const size_t plain = copy_plain(out + written, in + at, length - at);
        at += plain;
        written += plain;
        if (at == length)
            break;
        const size_t used = simd_unescape_one(out + written++, in + at, length - at);
        if (used == 0)
            return SIMD_INVALID;
        at += used;
    }
    return written;
}

static inline void encode_group(char *out, const char *in)
{
    const unsigned char *bytes = (const unsigned char *)in;
    const unsigned group = (unsigned)(bytes[0] << 16 | bytes[1] << 8 | bytes[2]);
    out[0] = simd_alphabet[group >> 18];
    out[1] = simd_alphabet[group >> 12 & 63];
    out[2] = simd_alphabet[group >> 6 & 63];
    out[3] = simd_alphabet[group & 63];
}

static size_t encode(char *out, const char *in, size_t length)
{
    size_t at = 0, written = 0;
    for (; length - at >= 3; at += 3, written += 4)
        encode_group(out + written, in + at);
    if (at == length)
        return written;
    char last[3] = {0};
    memcpy(last, in + at, length - at);
    encode_group(out + written, last);
    return written + length - at + 1;
}

static inline bool decode_group(char *out, const char *in)
{
    const unsigned char *letters = (const unsigned char *)in;
    const unsigned a = simd_sextets[letters[0]], b = simd_sextets[letters[1]];
    const unsigned c = simd_sextets[letters[2]], d = simd_sextets[letters[3]];
    const unsigned group = a << 18 | b << 12 | c << 6 | d;
    out[0] = (char)(group >> 16);
    out[1] = (char)(group >> 8);
    out[2] = (char)group;
    return (a | b | c | d) < 64;
}

static size_t decode(char *out, const char *in, size_t length)
{
    size_t at = 0, written = 0;
    for (; length - at >= 4; at += 4, written += 3)
        if (!decode_group(out + written, in + at))
            return SIMD_INVALID;
    if (at == length)
        return written;
    char last[4] = {'A', 'A', 'A', 'A'};
    memcpy(last, in + at, length - at);
    return length - at > 1 && decode_group(out + written, last) ? written + length - at - 1
                                                                : SIMD_INVALID;
}

const struct simd simd_portable = {"portable", is_text, escape, unescape, encode, decode};
