/* Formats what the daemon says of changed files and checkpoints, as text that is safe on a
 * terminal. Every function appends to `out`, and does no I/O. */
#pragma once

#include "src/base/json.h"

/* A `files` object as one phrase, such as "added a, b; removed c and 7 more". Nothing when no file
 * changed. */
void show_files_briefly(struct buf *out, const json_t *files);

/* Its `unsaved` as one phrase, such as "big (too large)". Nothing when there are none. */
void show_unsaved_briefly(struct buf *out, const json_t *files);

/* The words for a `reason` or an `omitted`. */
void show_reason(struct buf *out, const char *reason);

/* The result of `undo` or `redo`: a line for each path, then a summary that starts with `verb`. */
void show_restored(struct buf *out, const json_t *result, const char *verb, bool colour);

/* The `checkpoints` of `history`, as a table in local time. */
void show_history(struct buf *out, const json_t *checkpoints, bool colour);

/* The `files` of `diff`: a line for each, then the totals. */
void show_stat(struct buf *out, const json_t *files, bool colour);

/* Whole lines of a patch. Tabs and newlines are kept, and other controls escaped. `*in_hunk` starts
 * false, and carries over from one part of a patch to the next. */
void show_patch(struct buf *out, const struct buf *patch, bool *in_hunk, bool colour);
