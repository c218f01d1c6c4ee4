/* A request from a tunnel gets a secret only in the fields meant for it, and stays well formed. */
#include "src/base/json.h"
#include "src/net/swap.h"
#include "tests/fuzz/fuzz.h"

#define REAL "real-0123456789"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct endpoint target = {.host = "a.test", .port = 443};
    const struct span input = {(const char *)data, size};
    const size_t length = http_head_length(input, &(size_t){0});
    const bool possible = http_may_be_request(input);
    struct http_request request;
    if (length == 0 || memmem(data, size, REAL, strlen(REAL)) ||
        http_parse_tunnelled((struct span){input.data, length}, &target, true, &request))
        return 0;
    FUZZ_CHECK(possible);

    AUTO_JSON json_t *secrets =
        json_pack("[{s:s, s:s, s:[s], s:[s]}]", "stand_in", "fake-abcdefghij", "value", REAL,
                  "hosts", "a.test", "headers", "x-api-key");
    AUTO_BUF struct buf storage = {0};
    AUTO_BUF struct buf out = {0};
    const bool carries = swap_request(secrets, &target, &request, &storage);
    http_write_request(&out, &request, &target, NULL);
    FUZZ_CHECK(http_head_length((struct span){out.data, out.length}, &(size_t){0}) == out.length);
    FUZZ_CHECK(!http_parse_tunnelled((struct span){out.data, out.length}, &target, true, &request));
    for (size_t i = 0; i < request.head.field_count; i++) {
        const struct http_field field = request.head.fields[i];
        if (memmem(field.value.data, field.value.length, REAL, strlen(REAL)))
            FUZZ_CHECK(carries &&
                       (span_is(field.name, "Authorization") || span_is(field.name, "X-Api-Key")));
    }
    return 0;
}
