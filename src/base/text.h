/* Making arbitrary bytes safe for JSON and for terminals. */
#pragma once

#include "src/base/buf.h"

#include <stdint.h>

bool text_starts_with(const char *text, const char *prefix);

/* Decodes one UTF-8 character. Returns its length, or 0 if it is invalid or incomplete. */
size_t text_decode(const char *data, size_t length, uint32_t *character);

/* Appends `text` with each invalid byte replaced by U+FFFD. */
void text_repair(struct buf *out, const char *text);

/* Appends `text` with controls, invisible or direction-changing characters and invalid bytes
 * written as escapes, so that a terminal shows exactly what is there. */
void text_escape(struct buf *out, const char *text);

/* Appends `word` quoted so that a POSIX shell reads it back as one word. */
void text_quote(struct buf *out, const char *word);
