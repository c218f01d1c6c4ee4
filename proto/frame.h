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

/* How far the current frame has been read. Lines use only START and SKIPPING. A message with
 * headers goes START -> HAS_LENGTH -> IN_BODY, and on to SKIPPING if it is too large. */
enum frame_position {
    FRAME_AT_START,
    FRAME_HAS_LENGTH, /* in the headers, after Content-Length */
    FRAME_IN_BODY,
    FRAME_SKIPPING, /* discarding the rest of a frame that is over the limit */
};

/* Zeroed, it detects the framing and allows FRAME_MAX bytes a frame. */
struct frame_reader {
    enum framing framing;
    size_t limit; /* 0 for FRAME_MAX */
    struct buf bytes;
    size_t start;    /* offset of the first byte that has not been returned */
    size_t scanned;  /* bytes after `start` known to hold no newline */
    size_t declared; /* the Content-Length of the current message, once it is known */
    size_t headers;  /* bytes of its headers so far */
    enum frame_position position;
};

/* Returns room for `size` more bytes, or NULL. Read into it, then call frame_commit with the number
 * used. Invalidates the frames that were returned before. */
char *frame_reserve(struct frame_reader *reader, size_t size);
void frame_commit(struct frame_reader *reader, size_t used);

/* The next frame, without its framing, BOM or line ending. Blank lines are passed over. With
 * `at_end`, a last line needs no newline. Total time is linear however the bytes arrive. */
enum frame_status frame_next(struct frame_reader *reader, bool at_end, const char **frame,
                             size_t *length, struct error *err);

/* Bytes that have arrived and have not been returned. */
size_t frame_buffered(const struct frame_reader *reader);

/* After FRAME_INCOMPLETE, with the frame's JSON begun: drops that frame, now and as it arrives. */
void frame_skip(struct frame_reader *reader);

/* Hands over the memory of the frames returned so far, and keeps a copy of the rest. */
bool frame_detach(struct frame_reader *reader, struct buf *returned);

/* Gives the memory back if nothing is buffered. */
void frame_trim(struct frame_reader *reader);
void frame_reader_free(struct frame_reader *reader);

/* For a frame that is written in pieces: what comes before its `length` bytes, and after them. */
void frame_put_opening(struct buf *out, enum framing framing, size_t length);
void frame_put_closing(struct buf *out, enum framing framing);

/* Write a frame's JSON to `out` between these two; pass the first's result to the second. */
size_t frame_begin(struct buf *out, enum framing framing);
void frame_end(struct buf *out, enum framing framing, size_t begun);
