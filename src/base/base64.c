/* Base64 with padding, on top of the loops in simd.h. */
#include "src/base/base64.h"

#include "src/base/simd.h"

void base64_encode(struct buf *out, const char *data, size_t length)
{
    char *room = buf_reserve(out, (length / 3 + 1) * 4 + SIMD_SLACK);
    if (!room || length == 0)
        return;
    size_t written = simd_best()->encode(room, data, length);
    while (written % 4)
        room[written++] = '=';
    buf_commit(out, written);
}

bool base64_decode(struct buf *out, const char *text, size_t length)
{
    if (length == 0)
        return true;
    if (length % 4 == 0 && text[length - 1] == '=')
        length -= text[length - 2] == '=' ? 2 : 1;
    char *room = buf_reserve(out, (length / 4 + 1) * 3 + SIMD_SLACK);
    if (!room)
        return false;
    const size_t written = simd_best()->decode(room, text, length);
    buf_commit(out, written == SIMD_INVALID ? 0 : written);
    return written != SIMD_INVALID;
}
