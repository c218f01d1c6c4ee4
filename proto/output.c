/* Writes and reads `output` notifications directly as text, which is faster than through
 * jansson. */
#include "proto/output.h"

#include "proto/rpc-scan.h"
#include "src/base/base64.h"
#include "src/base/simd.h"

#include <string.h>

#define OPENING "{\"jsonrpc\":\"2.0\",\"method\":\"output\",\"params\":{\"id\":"
#define STDOUT_DATA ",\"stream\":\"stdout\",\"data\":\""
#define STDERR_DATA ",\"stream\":\"stderr\",\"data\":\""
#define TEXT_CLOSING "\"}}"
#define BASE64_CLOSING "\",\"encoding\":\"base64\"}}"

/* Escaping a slice at a time keeps the worst-case reservation small. */
#define SLICE (8 * KIB)

size_t output_incomplete_tail(const char *data, size_t length)
{
    for (size_t have = 1; have <= min_size(length, 3); have++) {
        const unsigned char *tail = (const unsigned char *)data + length - have;
        if ((tail[0] & 0xC0) == 0x80)
            continue;
        const size_t needed = tail[0] >= 0xF0 ? 4 : tail[0] >= 0xE0 ? 3 : 2;
        if (tail[0] < 0xC2 || tail[0] > 0xF4 || have >= needed)
            return 0;
        const unsigned low = tail[0] == 0xE0 ? 0xA0 : tail[0] == 0xF0 ? 0x90 : 0x80;
        const unsigned high = tail[0] == 0xED ? 0x9F : tail[0] == 0xF4 ? 0x8F : 0xBF;
        return have == 1 || (tail[1] >= low && tail[1] <= high) ? have : 0;
    }
    return 0;
}

static void write_text(struct buf *out, const char *data, size_t length)
{
    for (size_t at = 0; at < length; at += SLICE) {
        const size_t size = min_size(length - at, SLICE);
        char *room = buf_reserve(out, size * SIMD_ESCAPE_MAX + SIMD_SLACK);
        if (!room)
            return;
        buf_commit(out, simd_best()->escape(room, data + at, size));
    }
}

void output_write(struct buf *out, enum framing framing, const char *id, enum stream stream,
                  const char *data, size_t length)
{
    const size_t begun = frame_begin(out, framing);
    buf_puts(out, OPENING);
    rpc_scan_put_id(out, id);
    buf_puts(out, stream == STREAM_STDOUT ? STDOUT_DATA : STDERR_DATA);
    if (simd_best()->is_text(data, length)) {
        write_text(out, data, length);
        buf_puts(out, TEXT_CLOSING);
    } else {
        base64_encode(out, data, length);
        buf_puts(out, BASE64_CLOSING);
    }
    frame_end(out, framing, begun);
}

/* What is left of a frame. */
struct cursor {
    const char *at;
    size_t length;
};

static bool take_prefix(struct cursor *text, const char *word)
{
    const size_t length = strlen(word);
    if (text->length < length || memcmp(text->at, word, length) != 0)
        return false;
    text->at += length;
    text->length -= length;
    return true;
}

static bool take_suffix(struct cursor *text, const char *word)
{
    const size_t length = strlen(word);
    if (text->length < length || memcmp(text->at + text->length - length, word, length) != 0)
        return false;
    text->length -= length;
    return true;
}

static bool take_integer(struct cursor *text, long long *value)
{
    const int sign = take_prefix(text, "-") ? -1 : 1;
    const char *first = text->at;
    for (*value = 0; text->length && *text->at >= '0' && *text->at <= '9';
         text->at++, text->length--)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, sign * (*text->at - '0'), value))
            return false;
    return text->at == first + 1 || (text->at > first && *first != '0');
}

static bool read_text(struct buf *data, struct cursor text)
{
    const struct simd *simd = simd_best();
    char *room = buf_reserve(data, text.length + SIMD_SLACK);
    if (!room || !simd->is_text(text.at, text.length))
        return false;
    const size_t written = simd->unescape(room, text.at, text.length);
    buf_commit(data, written == SIMD_INVALID ? 0 : written);
    return written != SIMD_INVALID;
}

bool output_read(const char *frame, size_t length, long long *id, enum stream *stream,
                 struct buf *data)
{
    struct cursor text = {frame, length};
    if (!take_prefix(&text, OPENING) || !take_integer(&text, id))
        return false;
    if (take_prefix(&text, STDOUT_DATA))
        *stream = STREAM_STDOUT;
    else if (take_prefix(&text, STDERR_DATA))
        *stream = STREAM_STDERR;
    else
        return false;
    if (take_suffix(&text, BASE64_CLOSING))
        return base64_decode(data, text.at, text.length);
    return take_suffix(&text, TEXT_CLOSING) && read_text(data, text);
}
