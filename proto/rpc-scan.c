/* Scans JSON text to enforce limits before parsing, and to preserve integer ids beyond 64 bits. */
#include "proto/rpc-scan.h"

#include "proto/rpc.h"

#include <string.h>

#define ID_KEY "\"id\""
#define WIDE_OPENING "\"" RPC_WIDE_ID

static bool is_at(const char *at, const char *end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static const char *skip_string(const char *quote, const char *end)
{
    for (const char *at = quote + 1; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *run = at;
        while (run[-1] == '\\')
            run--;
        if ((at - run) % 2 == 0)
            return at + 1;
    }
    return end;
}

bool rpc_scan_limits(const char *text, size_t length, struct error *err)
{
    size_t depth = 0, values = 1;
    bool opened = false;
    for (const char *at = text, *end = text + length; at < end;) {
        const char byte = *at;
        at = byte == '"' ? skip_string(at, end) : at + 1;
        if (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n')
            continue;
        const bool closes = byte == ']' || byte == '}';
        values += byte == ',' || (opened && !closes);
        opened = byte == '[' || byte == '{';
        depth = depth + opened - (closes && depth);
        if (depth > RPC_DEPTH_MAX)
            return error_set(err, ERROR_LIMIT,
                             "the JSON is nested more than %d levels deep; flatten it",
                             RPC_DEPTH_MAX);
        if (values > RPC_VALUES_MAX)
            return error_set(err, ERROR_LIMIT,
                             "the frame holds more than %d JSON values; send several smaller ones",
                             RPC_VALUES_MAX);
    }
    return true;
}

static bool is_wide_integer(const char *token, size_t length)
{
    const bool negative = length && *token == '-';
    const char *digits = token + negative;
    const char *largest = negative ? "9223372036854775808" : "9223372036854775807";
    const size_t count = length - negative;
    for (size_t i = 0; i < count; i++)
        if (digits[i] < '0' || digits[i] > '9')
            return false;
    if (count < strlen(largest) || *digits == '0')
        return false;
    return count > strlen(largest) || memcmp(digits, largest, count) > 0;
}

static const char *skip_token(const char *at, const char *end)
{
    if (*at == '"')
        return skip_string(at, end);
    const char *next = at;
    while (next < end && is_one_of(*next, "0123456789+-.eE"))
        next++;
    return next > at ? next : at + 1;
}

void rpc_scan_widen(struct buf *out, const char *text, size_t length)
{
    const char *end = text + length, *copied = text;
    bool is_id = false;
    for (const char *at = text, *next; at < end; at = next) {
        next = skip_token(at, end);
        if (is_wide_integer(at, (size_t)(next - at))) {
            buf_append(out, copied, (size_t)(at - copied));
            buf_puts(out, is_id ? WIDE_OPENING : "");
            buf_append(out, at, (size_t)(next - at));
            buf_puts(out, is_id ? "\"" : ".0");
            copied = next;
        }
        if (!is_one_of(*at, ": \t\r\n"))
            is_id = is_at(at, end, ID_KEY);
    }
    buf_append(out, copied, (size_t)(end - copied));
}

/* The number of bytes after WIDE_OPENING, if the string from `at` to `end` is a wide id. */
static size_t wide_length(const char *at, const char *end)
{
    if (!is_at(at, end - 1, WIDE_OPENING))
        return 0;
    const size_t length = (size_t)(end - 1 - at) - strlen(WIDE_OPENING);
    return is_wide_integer(at + strlen(WIDE_OPENING), length) ? length : 0;
}

void rpc_scan_put_id(struct buf *out, const char *id)
{
    const size_t length = strlen(id);
    const size_t wide = length ? wide_length(id, id + length) : 0;
    buf_append(out, wide ? id + strlen(WIDE_OPENING) : id, wide ? wide : length);
}
