/* Compares, splits and parses spans of bytes. */
#include "src/net/span.h"

int span_hex_digit(char c)
{
    c = span_lower(c);
    if (c >= '0' && c <= '9')
        return c - '0';
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

bool span_same(struct span a, struct span b)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (span_lower(a.data[i]) != span_lower(b.data[i]))
            return false;
    return true;
}

bool span_is(struct span span, const char *text)
{
    return span_same(span, span_of(text));
}

bool span_skip(struct span *span, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (span->length < length || !span_is((struct span){span->data, length}, prefix))
        return false;
    *span = span_from(*span, length);
    return true;
}

static bool in_set(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

size_t span_while(struct span span, const char *set)
{
    size_t i = 0;
    while (i < span.length && in_set(span.data[i], set))
        i++;
    return i;
}

size_t span_until(struct span span, const char *set)
{
    size_t i = 0;
    while (i < span.length && !in_set(span.data[i], set))
        i++;
    return i;
}

struct span span_cut(struct span *span, const char *separators)
{
    const struct span first = {span->data, span_until(*span, separators)};
    *span = span_from(*span, first.length + (first.length < span->length));
    return first;
}

struct span span_trim(struct span span)
{
    span = span_from(span, span_while(span, " \t"));
    while (span.length > 0 && in_set(span.data[span.length - 1], " \t"))
        span.length--;
    return span;
}

bool span_number(struct span span, uint64_t max, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < span.length; i++) {
        const uint64_t digit = (uint64_t)(span.data[i] - '0');
        if (digit > 9 || digit > max || *value > (max - digit) / 10)
            return false;
        *value = *value * 10 + digit;
    }
    return span.length > 0;
}
