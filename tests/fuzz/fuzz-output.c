/* The input as a command's output, as a frame from the daemon, and through every variant. */
#include "proto/output.h"
#include "src/base/base64.h"
#include "src/base/json.h"
#include "src/base/simd.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

typedef size_t converter(char *out, const char *in, size_t length);

static bool holds(const struct buf *bytes, const char *data, size_t size)
{
    return bytes->length == size && memcmp(buf_text(bytes), data, size) == 0;
}

/* What output_read accepts, jansson reads the same way. */
static bool read_frame(const char *frame, size_t length, struct buf *bytes)
{
    long long id;
    enum stream stream;
    if (!output_read(frame, length, &id, &stream, bytes)) {
        FUZZ_CHECK(bytes->length == 0);
        return false;
    }
    AUTO_JSON json_t *message = json_loadb(frame, length, 0, NULL);
    const json_t *params = json_object_get(message, "params");
    const char *text = json_string_value(json_object_get(params, "data"));
    FUZZ_CHECK(text && json_integer_value(json_object_get(params, "id")) == id);
    AUTO_BUF struct buf expected = {0};
    if (json_object_get(params, "encoding"))
        FUZZ_CHECK(base64_decode(&expected, text, strlen(text)));
    else
        buf_puts(&expected, text);
    FUZZ_CHECK(holds(bytes, buf_text(&expected), expected.length));
    return true;
}

static void compare(converter *variant, converter *portable, const char *data, size_t size)
{
    AUTO_FREE char *got = malloc(size * SIMD_ESCAPE_MAX + SIMD_SLACK);
    AUTO_FREE char *expected = malloc(size * SIMD_ESCAPE_MAX + SIMD_SLACK);
    FUZZ_CHECK(got && expected);
    const size_t length = portable(expected, data, size);
    FUZZ_CHECK(variant(got, data, size) == length);
    FUZZ_CHECK(length == SIMD_INVALID || memcmp(got, expected, length) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *input = (const char *)data;
    AUTO_BUF struct buf frame = {0}, echoed = {0}, read = {0};
    output_write(&frame, FRAMING_LINES, "1", STREAM_STDOUT, input, size);
    FUZZ_CHECK(read_frame(frame.data, frame.length - 1, &echoed) && holds(&echoed, input, size));
    read_frame(input, size, &read);

    for (const struct simd *const *simd = simd_variants(); *simd != &simd_portable; simd++) {
        FUZZ_CHECK((*simd)->is_text(input, size) == simd_portable.is_text(input, size));
        compare((*simd)->escape, simd_portable.escape, input, size);
        compare((*simd)->unescape, simd_portable.unescape, input, size);
        compare((*simd)->encode, simd_portable.encode, input, size);
        compare((*simd)->decode, simd_portable.decode, input, size);
    }
    return 0;
}
