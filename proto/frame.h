/* Cuts a byte stream into frames: lines, or `Content-Length:` messages if it begins that way. */
#pragma once

#include "src/base/buf.h"
#include "src/base/error.h"

#define FRAME_MAX (8 * MIB)
#define FRAME_HEADERS_MAX (8 * KIB)

enum framing { FRAMING_UNKNOWN, FRAMING_LINES, FRAMING_HEADERS };

enum frame_status {
    FRAME_INCOMPLETE, /* read more */
    FRAME_READY,
    FRAME_SKIPPED, /* `err` says why; the frame is dropped as it arrives and the stream goes on */
    FRAME_BROKEN,  /* `err` says why; no later frame can be found */
};

/* Zeroed, it detects the framing and allows FRAME_MAX bytes a frame. */
struct frame_reader {
    enum framing framing;
    size_t limit; /* 0 for FRAME_MAX */
    struct buf bytes;
    size_t start;    /* of what has not been handed out */
    size_t scanned;  /* bytes after `start` known to hold no newline */
    size_t declared; /* the Content-Length of the current message, when `has_length` */
    size_t headers;  /* bytes of its headers so far */
    bool has_length, in_body, skipping;
};

/* Room for `size` more bytes, or NULL. Invalidates frames handed out before. */
char *frame_reserve(struct frame_reader *reader, size_t size);
void frame_commit(struct frame_reader *reader, size_t used);

/* The next frame, without its framing, BOM or line ending. Blank lines are passed over. With
 * `at_end`, a last line needs no newline. Total time is linear however the bytes arrive. */
enum frame_status frame_next(struct frame_reader *reader, bool at_end, const char **frame,
                             size_t *length, struct error *err);

/* Gives the memory back if nothing is buffered. */
void frame_trim(struct frame_reader *reader);
void frame_reader_free(struct frame_reader *reader);

/* Write a frame's JSON to `out` between these two; pass the first's result to the second. */
size_t frame_begin(struct buf *out, enum framing framing);
void frame_end(struct buf *out, enum framing framing, size_t begun);
