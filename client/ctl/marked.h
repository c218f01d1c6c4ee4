/* Takes a report out of a command's output. The command prints it as NUL, a marker, the text, NUL.
 * Does no I/O. */
#pragma once

#include "src/base/buf.h"

#define MARKED_MAX (8 * KIB)

struct marked {
    const char *marker;
    struct buf held;   /* what may be the start of a report */
    struct buf report; /* the last whole one */
};

/* Appends to `out` the bytes that are not part of a report. One longer than MARKED_MAX is output.
 */
void marked_filter(struct marked *marked, const char *data, size_t length, struct buf *out);
