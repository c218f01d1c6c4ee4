/* A growable byte buffer that remembers a failed allocation. */
#include "src/base/buf.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

char *buf_reserve(struct buf *buf, size_t extra)
{
    if (buf->failed || extra > SIZE_MAX / 4 - buf->length) {
        buf->failed = true;
        return NULL;
    }
    const size_t needed = buf->length + extra + 1;
    if (!buf->data || needed > buf->capacity) {
        size_t capacity = buf->capacity ? buf->capacity * 2 : 128;
        if (capacity < needed)
            capacity = needed;
        char *data = realloc(buf->data, capacity);
        if (!data) {
            buf->failed = true;
            return NULL;
        }
        data[buf->length] = '\0';
        buf->data = data;
        buf->capacity = capacity;
    }
    return buf->data + buf->length;
}

void buf_commit(struct buf *buf, size_t used)
{
    buf->length += used;
    buf->data[buf->length] = '\0';
}

void buf_append(struct buf *buf, const void *data, size_t length)
{
    char *room = buf_reserve(buf, length);
    if (!room || length == 0)
        return;
    memcpy(room, data, length);
    buf_commit(buf, length);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_append(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char byte)
{
    buf_append(buf, &byte, 1);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    va_list copy;
    va_copy(copy, args);
    const int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    char *room = length < 0 ? NULL : buf_reserve(buf, (size_t)length);
    if (!room) {
        buf->failed = true;
        return;
    }
    vsnprintf(room, (size_t)length + 1, format, args);
    buf_commit(buf, (size_t)length);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_consume(struct buf *buf, size_t length)
{
    if (length == 0)
        return;
    buf->length -= length;
    memmove(buf->data, buf->data + length, buf->length);
    buf->data[buf->length] = '\0';
}

void buf_truncate(struct buf *buf, size_t length)
{
    if (length >= buf->length)
        return;
    buf->length = length;
    buf->data[length] = '\0';
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = NULL;
    if (buf_reserve(buf, 0)) {
        text = buf->data;
        buf->data = NULL;
    }
    buf_free(buf);
    return text;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
