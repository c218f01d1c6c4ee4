/* Durations and sizes as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "250ms", "1.5s", "2m", "1h" or "1d"; a bare number counts `bare_ms` milliseconds a unit.
 * Rounds up, so that a small duration never becomes "none". */
bool units_parse_duration(const char *text, uint64_t bare_ms, uint64_t *ms);

/* Bytes, or a number with K, M, G or T (powers of 1024; "KB" and "KiB" mean the same). */
bool units_parse_size(const char *text, uint64_t *bytes);
