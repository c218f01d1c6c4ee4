/* Finds reports in a stream, however it is cut into chunks. */
#include "client/ctl/marked.h"

#include <string.h>

void marked_filter(struct marked *marked, const char *data, size_t length, struct buf *out)
{
    struct buf *held = &marked->held;
    const size_t header = 1 + strlen(marked->marker);
    for (const char *end = data + length; data < end;) {
        if (held->length == 0) {
            const char *start = memchr(data, '\0', (size_t)(end - data));
            buf_append(out, data, (size_t)((start ? start : end) - data));
            if (!start)
                return;
            buf_putc(held, '\0');
            data = start + 1;
        } else if (held->length >= header && *data == '\0') {
            buf_truncate(&marked->report, 0);
            buf_append(&marked->report, held->data + header, held->length - header);
            buf_truncate(held, 0);
            data++;
        } else if (held->length < header ? *data == marked->marker[held->length - 1]
                                         : held->length < MARKED_MAX) {
            buf_putc(held, *data++);
        } else {
            buf_append(out, held->data, held->length);
            buf_truncate(held, 0);
        }
    }
}
