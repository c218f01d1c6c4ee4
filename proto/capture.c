/* Keeps the head and tail of a command's output for its result. Declared in output.h. */
#include "proto/output.h"

#include "src/base/base64.h"
#include "src/base/simd.h"

static size_t tail_limit(const struct capture *capture)
{
    return capture->limit - capture->limit / 2;
}

void capture_add(struct capture *capture, const char *data, size_t length)
{
    if (length == 0)
        return;
    capture->total += length;
    const size_t to_head = min_size(length, capture->limit / 2 - capture->head.length);
    buf_append(&capture->head, data, to_head);

    /* The tail may grow to twice its limit, so that each byte is moved at most once. */
    struct buf *tail = &capture->tail;
    const size_t keep = tail_limit(capture), to_tail = min_size(length - to_head, keep);
    if (tail->length + to_tail > 2 * keep)
        buf_consume(tail, tail->length + to_tail - keep);
    buf_append(tail, data + length - to_tail, to_tail);
}

void capture_lower(struct capture *capture, size_t limit)
{
    capture->limit = limit;
    if (capture->head.length <= limit / 2)
        return;
    struct buf tail = {.failed = capture->tail.failed};
    buf_append(&tail, capture->head.data + limit / 2, capture->head.length - limit / 2);
    buf_append(&tail, capture->tail.data, capture->tail.length);
    buf_truncate(&capture->head, limit / 2);
    buf_free(&capture->tail);
    capture->tail = tail;
}

/* Joins head and tail with the cut widened to whole characters. False if they are not text. */
static bool join_text(struct buf *kept, const char *head, size_t *head_length, const char *tail,
                      size_t tail_length)
{
    const size_t whole = *head_length - output_incomplete_tail(head, *head_length);
    size_t skip = 0;
    while (skip < min_size(tail_length, 3) && (tail[skip] & 0xC0) == 0x80)
        skip++;
    if (!simd_best()->is_text(head, whole) ||
        !simd_best()->is_text(tail + skip, tail_length - skip))
        return false;
    buf_append(kept, head, whole);
    buf_append(kept, tail + skip, tail_length - skip);
    *head_length = whole;
    return true;
}

/* Takes ownership of `value`. */
static bool set_field(json_t *result, const char *name, const char *suffix, json_t *value)
{
    AUTO_BUF struct buf key = {0};
    buf_printf(&key, "%s%s", name, suffix);
    return json_object_set_new(result, key.failed ? NULL : key.data, value) == 0;
}

static bool set_data(json_t *result, const char *name, const struct buf *kept, bool is_text)
{
    if (is_text)
        return set_field(result, name, "", json_stringn_nocheck(buf_text(kept), kept->length));
    AUTO_BUF struct buf text = {0};
    base64_encode(&text, kept->data, kept->length);
    return !text.failed &&
           set_field(result, name, "", json_stringn_nocheck(buf_text(&text), text.length)) &&
           set_field(result, name, "_encoding", json_string("base64"));
}

bool capture_report(const struct capture *capture, const char *name, json_t *result)
{
    if (capture->head.failed || capture->tail.failed)
        return false;
    const size_t tail_length = min_size(capture->tail.length, tail_limit(capture));
    const char *head = buf_text(&capture->head);
    const char *tail = buf_text(&capture->tail) + capture->tail.length - tail_length;
    const bool cut = capture->total > capture->limit;

    AUTO_BUF struct buf kept = {0};
    size_t head_length = capture->head.length;
    bool is_text = cut && join_text(&kept, head, &head_length, tail, tail_length);
    if (!is_text) {
        buf_append(&kept, head, head_length);
        buf_append(&kept, tail, tail_length);
        is_text = !cut && simd_best()->is_text(buf_text(&kept), kept.length);
    }
    if (kept.failed || !set_data(result, name, &kept, is_text))
        return false;
    return !cut || (set_field(result, name, "_truncated",
                              json_integer((json_int_t)(capture->total - kept.length))) &&
                    set_field(result, name, "_cut_at", json_integer((json_int_t)head_length)));
}

void capture_free(struct capture *capture)
{
    buf_free(&capture->head);
    buf_free(&capture->tail);
}
