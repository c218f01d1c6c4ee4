/* A chunked body ends at the same byte whether it comes whole or a byte at a time. */
#include "src/net/body.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct body whole = {.state = BODY_SIZE_START}, pieces = whole;
    const size_t length = body_scan(&whole, (struct span){text, size});
    size_t used = 0;
    for (size_t i = 0; i < size; i++)
        used += body_scan(&pieces, (struct span){text + i, 1});
    FUZZ_CHECK(used == length && pieces.state == whole.state);

    if (whole.state == BODY_DONE)
        FUZZ_CHECK(length >= 5 && memcmp(text + length - 4, "\r\n\r\n", 4) == 0);
    else
        FUZZ_CHECK((length < size) == (whole.state == BODY_MALFORMED));
    return 0;
}
