/* Formats values from the daemon as text for people. Every function appends to `out`, and escapes
 * control characters. */
#pragma once

#include "src/base/json.h"

/* A string, escaped; any other value as JSON. */
void show_value(struct buf *out, const json_t *value);

/* One word as a shell would need it, and as a terminal can safely show it. No two words look
 * alike: one with escapes is written $'...'. */
void show_word(struct buf *out, const char *word);

/* A `command`: a script as it is, an argv as quoted words. */
void show_command(struct buf *out, const json_t *command);

/* Pads what was appended since `start` to `width` bytes, with one space at least. */
void show_pad(struct buf *out, size_t start, size_t width);

/* A line of "label  value", with the values of successive lines aligned. */
void show_field(struct buf *out, const char *label, const json_t *value);

/* "412ms", "3.2s", "4m05s", "2h10m" or "3d04h". */
void show_duration(struct buf *out, json_int_t ms);

/* The flags that give `grant`, which holds `exec` params; each follows a space. Relative paths
 * are put under `workspace`, unless that is NULL. */
void show_grant_flags(struct buf *out, const json_t *grant, const char *workspace);

/* Appends each grant of a remembered set as a flag, after `separator`. */
void show_remembered(struct buf *out, const json_t *set, const char *separator);
