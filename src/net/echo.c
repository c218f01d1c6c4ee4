/* Finds secrets in a response's payload, whatever chunks or reads it arrives in. */
#include "src/net/echo.h"

void echo_add(struct echo *echo, const char *real, const char *shown)
{
    strv_add(&echo->real, real);
    strv_add(&echo->shown, shown);
}

void echo_replace(const struct echo *echo, char *data, size_t length)
{
    for (size_t i = 0; length > 0 && i < echo->shown.count && i < echo->real.count; i++) {
        const char *real = echo->real.items[i];
        const size_t size = strlen(real);
        for (char *at = data; (at = memmem(at, length - (size_t)(at - data), real, size));
             at += size)
            memcpy(at, echo->shown.items[i], size);
    }
}

/* The length of the longest ending of `held` that a secret begins with. */
static size_t undecided(const struct echo *echo)
{
    const char *end = echo->held.data + echo->held.length;
    size_t longest = 0;
    for (size_t i = 0; i < echo->real.count; i++) {
        const char *real = echo->real.items[i];
        for (size_t n = min_size(strlen(real) - 1, echo->held.length); n > longest; n--)
            if (*(end - n) == real[0] && memcmp(end - n, real, n) == 0)
                longest = n;
    }
    return longest;
}

/* Moves what is decided from `held` to `out`. Everything is, when the payload is `complete`. */
static void release(struct echo *echo, bool complete, bool as_chunk, struct buf *out)
{
    struct buf *held = &echo->held;
    out->failed |= held->failed || echo->real.failed || echo->shown.failed;
    if (held->length == 0)
        return;
    echo_replace(echo, held->data, held->length);
    const size_t length = held->length - (complete ? 0 : undecided(echo));
    if (length == 0)
        return;
    if (!as_chunk && out->length == 0 && !out->failed) { /* only the ending is copied */
        buf_free(out);
        *out = *held;
        *held = (struct buf){0};
        if (length < out->length)
            buf_append(held, out->data + length, out->length - length);
        out->failed = held->failed;
        buf_truncate(out, length);
        return;
    }
    if (as_chunk)
        buf_printf(out, "%zx\r\n", length);
    buf_append(out, held->data, length);
    if (as_chunk)
        buf_puts(out, "\r\n");
    buf_consume(held, length);
}

/* Takes one byte of a WebSocket frame's head; the last one sets `frame_remaining`. */
static void read_frame_head(struct echo *echo, uint8_t byte)
{
    uint8_t *head = echo->frame_head;
    head[echo->frame_head_length++] = byte;
    if (echo->frame_head_length < 2)
        return;
    const unsigned brief = head[1] & 0x7fU;
    const size_t extended = brief == 127 ? 8 : brief == 126 ? 2 : 0;
    if (echo->frame_head_length < 2 + extended + (head[1] & 0x80 ? 4 : 0))
        return;
    echo->frame_remaining = extended ? 0 : brief;
    for (size_t i = 0; i < extended; i++)
        echo->frame_remaining = echo->frame_remaining << 8 | head[2 + i];
    echo->frame_head_length = 0;
}

static void pass_frames(struct echo *echo, struct span data, struct buf *out)
{
    while (data.length > 0) {
        size_t run = 1;
        if (echo->frame_remaining == 0) {
            buf_putc(out, data.data[0]);
            read_frame_head(echo, (uint8_t)data.data[0]);
        } else {
            run = echo->frame_remaining < data.length ? (size_t)echo->frame_remaining : data.length;
            buf_append(&echo->held, data.data, run);
            echo->frame_remaining -= run;
            release(echo, echo->frame_remaining == 0, false, out);
        }
        data = span_from(data, run);
    }
}

static bool in_chunks(const struct body *body)
{
    return body->state >= BODY_SIZE_START && body->state < BODY_TRAILER_START;
}

size_t echo_pass(struct echo *echo, struct body *body, struct span data, struct buf *out)
{
    if (echo->websocket) {
        pass_frames(echo, data, out);
        return data.length;
    }
    size_t used = 0;
    while (used < data.length && body->state != BODY_DONE) {
        const bool chunks = in_chunks(body);
        const uint64_t opaque = body_opaque(body);
        const size_t left = data.length - used;
        const struct span run = {data.data + used, opaque == 0     ? 1
                                                   : opaque < left ? (size_t)opaque
                                                                   : left};
        used += body_scan(body, run);
        if (body->state == BODY_MALFORMED)
            return used;
        if (opaque > 0 || !chunks) { /* trailers are searched like payload */
            buf_append(&echo->held, run.data, run.length);
        } else if (!in_chunks(body)) {
            release(echo, true, true, out);
            buf_puts(out, "0\r\n");
        }
    }
    release(echo, body->state == BODY_DONE, in_chunks(body), out);
    return used;
}

bool echo_take(struct echo *echo, struct body *body, struct buf *data, struct buf *out)
{
    if (echo->websocket || echo->held.length > 0 || echo->held.failed || in_chunks(body) ||
        body_opaque(body) < data->length)
        return false;
    body_skip(body, data->length);
    buf_free(&echo->held);
    echo->held = *data;
    *data = (struct buf){0};
    release(echo, body->state == BODY_DONE, false, out);
    return true;
}

void echo_finish(struct echo *echo, struct buf *out)
{
    release(echo, true, false, out);
}

void echo_free(struct echo *echo)
{
    strv_free(&echo->real);
    strv_free(&echo->shown);
    buf_free(&echo->held);
    *echo = (struct echo){0};
}
