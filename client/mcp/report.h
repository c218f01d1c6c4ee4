/* Tool results: how a command went, as text that a model can act on. Does no I/O. */
#pragma once

#include "proto/output.h"

/* The status, the sandbox's notes and the changed files of an `exec` result. They go before the
 * output, so that a command cannot forge them. `sandbox` holds the params that the flags gave. */
void report_ending(struct buf *out, const json_t *result, const json_t *sandbox);
void report_status(struct buf *out, const json_t *result);
void report_files(struct buf *out, const json_t *files);

/* What was captured of a stream of job `handle`, from `offset` in that stream on. */
void report_stream(struct buf *out, const char *name, const struct capture *capture,
                   unsigned long long offset, json_int_t handle);

/* Printable text is unchanged, since a model may edit what it read. Control characters and invalid
 * bytes are not passed on as they are. */
void report_bytes(struct buf *out, const char *data, size_t length);

/* Appends the bytes that the daemon sent as `key`, in the encoding that `encoding_key` names. */
void report_decode(struct buf *out, const json_t *object, const char *key,
                   const char *encoding_key);

/* How many of `bytes` fit in `limit` without splitting a character. */
size_t report_page_length(const struct buf *bytes, size_t limit);

/* A tool's result, or NULL when memory runs out. */
json_t *report_text(const struct buf *text, bool is_error);

/* Replaces `line` with the end of the last line in `data` that is not blank, if there is one. */
void report_last_line(struct buf *line, const char *data, size_t length);
