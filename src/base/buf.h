/* A growable byte buffer. A failed allocation sets `failed` and makes later appends do
 * nothing, so a builder checks once, at the end. A zeroed buffer is empty. */
#pragma once

#include "src/base/macro.h"

#include <stdarg.h>
#include <stdbool.h>

struct buf {
    char *data; /* NULL until something is appended; then NUL-terminated */
    size_t length, capacity;
    bool failed;
};

#define AUTO_BUF CLEANUP(buf_free)

/* Returns room for `extra` bytes after the contents, or NULL. Follow with buf_commit. */
char *buf_reserve(struct buf *buf, size_t extra);
void buf_commit(struct buf *buf, size_t used);

void buf_append(struct buf *buf, const void *data, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Removes the first `length` bytes. */
void buf_consume(struct buf *buf, size_t length);
void buf_truncate(struct buf *buf, size_t length);

/* The contents as a string; never NULL. */
const char *buf_text(const struct buf *buf);

/* Hands over the contents as an allocated string, or NULL after a failure. */
char *buf_take(struct buf *buf);
void buf_free(struct buf *buf);
