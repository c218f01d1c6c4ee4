/* Standard base64 with padding. */
#pragma once

#include "src/base/buf.h"

void base64_encode(struct buf *out, const char *data, size_t length);

/* False, with `out` unchanged, when `text` is not base64 or `out` has failed. Padding may be left
 * off. */
bool base64_decode(struct buf *out, const char *text, size_t length);
