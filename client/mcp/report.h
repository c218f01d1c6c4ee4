/* Tool results: how a command went, as text that a model can act on. */
#pragma once

#include "proto/output.h"

/* From an `exec` result and its two streams. Both return NULL when memory runs out.
 * `diagnosis` may be NULL. `sandbox` holds the params that the server's flags gave. */
json_t *report_result(json_t *result, json_t *diagnosis, const struct capture streams[2],
                      const json_t *sandbox);
json_t *report_failure(const char *code, const char *message);

/* Replaces `line` with the end of the last line in `data` that is not blank, if there is one. */
void report_last_line(struct buf *line, const char *data, size_t length);
