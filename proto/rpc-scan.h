/* Scans JSON text to do two things that jansson cannot: bound the cost of parsing, and preserve an
 * integer id beyond 64 bits (a "wide id"). */
#pragma once

#include "src/base/buf.h"
#include "src/base/error.h"

/* In a JSON tree, an id too large for json_int_t is a string: this prefix, then its digits. */
#define RPC_WIDE_ID "\\u0000integer:"

/* Refuses text that is too deep or has too many values. It need not be valid JSON. */
bool rpc_scan_limits(const char *text, size_t length, struct error *err);

/* Copies `text`, turning each oversized integer into a wide id or, elsewhere, a real. */
void rpc_scan_widen(struct buf *out, const char *text, size_t length);

/* Appends the JSON text of an id, as an integer if it is a wide one. */
void rpc_scan_put_id(struct buf *out, const char *id);
