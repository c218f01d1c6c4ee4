/* Encodes a command's output for the wire: as `output` notifications, or captured in the result. */
#pragma once

#include "proto/frame.h"

#include <jansson.h>

enum stream { STREAM_STDOUT, STREAM_STDERR };

/* How many bytes at the end (0 to 3) start a UTF-8 character that later bytes may complete. */
size_t output_incomplete_tail(const char *data, size_t length);

/* Appends one `output` notification: text when `data` is valid UTF-8 without NUL, otherwise
 * base64. `id` is the request's id as JSON text. */
void output_write(struct buf *out, enum framing framing, const char *id, enum stream stream,
                  const char *data, size_t length);

/* The reverse, for a frame that output_write made with an integer id: appends the bytes to
 * `data`. False, with `data` unchanged, for any other frame; use a JSON parser then. */
bool output_read(const char *frame, size_t length, long long *id, enum stream *stream,
                 struct buf *data);

/* Keeps the head and the tail of a stream, `limit` bytes in all. Set `limit`; zero the rest. */
struct capture {
    size_t limit;
    struct buf head, tail;
    unsigned long long total;
};

void capture_add(struct capture *capture, const char *data, size_t length);

/* Lowers the limit to `limit`, which is at least `total`: nothing has been cut yet. */
void capture_lower(struct capture *capture, size_t limit);

/* Sets `name`, then NAME_encoding if it is base64, and NAME_truncated (bytes cut) with
 * NAME_cut_at (bytes before the cut) if any were. A cut never splits a character of text. */
bool capture_report(const struct capture *capture, const char *name, json_t *result);
void capture_free(struct capture *capture);
