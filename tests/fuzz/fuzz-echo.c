/* A body's payload comes out with its echoes replaced and nothing else changed, however it is cut.
 * The first byte chooses the framing and the size of the reads. */
#include "src/net/echo.h"
#include "tests/fuzz/fuzz.h"

#define REAL "abab-aba"

static size_t take_payload(struct body *body, struct span data, struct buf *payload)
{
    size_t used = 0;
    for (; used < data.length; used++) {
        const bool is_payload = body_opaque(body) > 0;
        if (body_scan(body, (struct span){data.data + used, 1}) == 0)
            break;
        if (is_payload)
            buf_putc(payload, data.data[used]);
    }
    return used;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const struct span sent = {(const char *)data + 1, size - 1};
    const struct body start = {.state = data[0] & 1 ? BODY_SIZE_START : BODY_UNTIL_CLOSE};
    CLEANUP(echo_free) struct echo echo = {.websocket = (data[0] & 3) == 2};
    echo_add(&echo, REAL, "01234567");

    AUTO_BUF struct buf out = {0};
    struct body body = start;
    size_t used = 0;
    while (used < sent.length && body.state != BODY_DONE && body.state != BODY_MALFORMED) {
        const size_t length = min_size(1U + data[0] / 4U, sent.length - used);
        AUTO_BUF struct buf piece = {0};
        buf_append(&piece, sent.data + used, length);
        used += echo_take(&echo, &body, &piece, &out)
                    ? length
                    : echo_pass(&echo, &body, (struct span){piece.data, length}, &out);
        FUZZ_CHECK(body.state == BODY_MALFORMED || echo.held.length < strlen(REAL));
    }
    if (body.state == BODY_UNTIL_CLOSE)
        echo_finish(&echo, &out);
    if (echo.websocket) {
        FUZZ_CHECK(out.length == sent.length);
        return 0;
    }

    AUTO_BUF struct buf wanted = {0};
    AUTO_BUF struct buf got = {0};
    struct body before = start, after = start;
    FUZZ_CHECK(take_payload(&before, sent, &wanted) == used && before.state == body.state);
    echo_replace(&echo, wanted.data, wanted.length);
    FUZZ_CHECK(take_payload(&after, (struct span){buf_text(&out), out.length}, &got) == out.length);
    FUZZ_CHECK(got.length <= wanted.length &&
               memcmp(buf_text(&got), buf_text(&wanted), got.length) == 0);
    if (body.state == BODY_DONE || body.state == BODY_UNTIL_CLOSE)
        FUZZ_CHECK(got.length == wanted.length && after.state == body.state);
    return 0;
}
