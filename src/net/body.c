/* Finds the end of an HTTP/1 body, with a state machine for the chunked coding. */
#include "src/net/body.h"

bool body_is_token(char c)
{
    return c > ' ' && c < 0x7f && !strchr("\"(),/:;<=>?@[\\]{}", c);
}

bool body_is_text(char c)
{
    return c == '\t' || ((unsigned char)c >= ' ' && c != 0x7f);
}

static enum body_state expect(bool met, enum body_state next)
{
    return met ? next : BODY_MALFORMED;
}

static enum body_state after_size(char c)
{
    if (c == ' ' || c == '\t')
        return BODY_SIZE_SPACE;
    return c == ';' ? BODY_EXTENSION : expect(c == '\r', BODY_SIZE_LF);
}

static enum body_state read_size(struct body *body, char c)
{
    const int digit = span_hex_digit(c);
    if (digit < 0)
        return body->state == BODY_SIZE ? after_size(c) : BODY_MALFORMED;
    if (body->remaining > INT64_MAX / 16)
        return BODY_MALFORMED;
    body->remaining = body->remaining * 16 + (uint64_t)digit;
    return BODY_SIZE;
}

static enum body_state read_framing(struct body *body, char c)
{
    switch (body->state) {
    case BODY_SIZE_START:
    case BODY_SIZE:
        return read_size(body, c);
    case BODY_SIZE_SPACE:
        return after_size(c);
    case BODY_EXTENSION:
        if (c == '"')
            return BODY_EXTENSION_QUOTED;
        return c == '\r' ? BODY_SIZE_LF : expect(body_is_text(c), BODY_EXTENSION);
    case BODY_EXTENSION_QUOTED:
        return c == '"' ? BODY_EXTENSION
                        : expect(body_is_text(c) && c != '\\', BODY_EXTENSION_QUOTED);
    case BODY_SIZE_LF:
        body->framing = 0;
        return expect(c == '\n', body->remaining ? BODY_CHUNK : BODY_TRAILER_START);
    case BODY_CHUNK_CR:
        return expect(c == '\r', BODY_CHUNK_LF);
    case BODY_CHUNK_LF:
        return expect(c == '\n', BODY_SIZE_START);
    case BODY_TRAILER_START:
        return c == '\r' ? BODY_LAST_LF : expect(body_is_token(c), BODY_TRAILER_NAME);
    case BODY_TRAILER_NAME:
        return c == ':' ? BODY_TRAILER_VALUE : expect(body_is_token(c), BODY_TRAILER_NAME);
    case BODY_TRAILER_VALUE:
        return c == '\r' ? BODY_TRAILER_LF : expect(body_is_text(c), BODY_TRAILER_VALUE);
    case BODY_TRAILER_LF:
        return expect(c == '\n', BODY_TRAILER_START);
    case BODY_LAST_LF:
        return expect(c == '\n', BODY_DONE);
    default:
        return BODY_MALFORMED;
    }
}

size_t body_scan(struct body *body, struct span data)
{
    size_t used = 0;
    while (used < data.length && body->state != BODY_DONE && body->state != BODY_MALFORMED) {
        const uint64_t opaque = body_opaque(body);
        if (opaque > 0) {
            const size_t run = opaque < data.length - used ? (size_t)opaque : data.length - used;
            body_skip(body, run);
            used += run;
        } else if (++body->framing > BODY_FRAMING_MAX) {
            body->state = BODY_MALFORMED;
        } else {
            body->state = read_framing(body, data.data[used]);
            used += body->state != BODY_MALFORMED;
        }
    }
    return used;
}

uint64_t body_opaque(const struct body *body)
{
    if (body->state == BODY_UNTIL_CLOSE)
        return UINT64_MAX;
    return body->state == BODY_COUNTED || body->state == BODY_CHUNK ? body->remaining : 0;
}

void body_skip(struct body *body, size_t length)
{
    if (body->state == BODY_UNTIL_CLOSE)
        return;
    body->remaining -= length;
    if (body->remaining == 0)
        body->state = body->state == BODY_CHUNK ? BODY_CHUNK_CR : BODY_DONE;
}
