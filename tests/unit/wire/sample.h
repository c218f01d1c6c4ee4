/* Seeded random input for the wire's property tests. */
#pragma once

#include "src/base/buf.h"

#include <stdint.h>

/* A number below `bound`. `state` starts as any seed. */
size_t sample_below(uint64_t *state, size_t bound);

/* Appends at least `length` bytes of UTF-8 without NUL, from plain to thick with escapes. */
void sample_text(struct buf *out, uint64_t *state, size_t length);
void sample_bytes(struct buf *out, uint64_t *state, size_t length);

/* Overwrites one byte, often with one that is special to JSON, UTF-8 or base64. */
void sample_damage(struct buf *bytes, uint64_t *state);

bool sample_equals(const struct buf *expected, const char *data, size_t length);
