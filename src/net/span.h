/* A span is a borrowed run of bytes. It is not NUL-terminated, and may contain NUL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct span {
    const char *data;
    size_t length;
};

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline struct span span_from(struct span span, size_t start)
{
    return (struct span){span.data + start, span.length - start};
}

/* ASCII only, whatever the locale. */
static inline char span_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

/* The value of a hexadecimal digit, or -1. */
int span_hex_digit(char c);

/* These compare without regard to ASCII case. span_skip also removes the prefix. */
bool span_same(struct span a, struct span b);
bool span_is(struct span span, const char *text);
bool span_skip(struct span *span, const char *prefix);

/* The length of the leading run of bytes that are in `set`, or that are not. */
size_t span_while(struct span span, const char *set);
size_t span_until(struct span span, const char *set);

/* Removes and returns what precedes the first byte in `separators`, and drops that byte. */
struct span span_cut(struct span *span, const char *separators);

/* Without spaces and tabs at either end. */
struct span span_trim(struct span span);

/* Decimal digits and nothing else, up to `max`. */
bool span_number(struct span span, uint64_t max, uint64_t *value);
