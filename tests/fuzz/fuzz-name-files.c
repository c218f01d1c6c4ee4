/* A file that has been rewritten stays as it is when it is rewritten again. */
#include "src/net/name-files.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool (*const rewriters[])(struct span, const struct network *, struct buf *) = {
        name_files_resolver, name_files_switch, name_files_hosts};
    struct network network = {.mode = NETWORK_ALLOWLIST};
    STRV_ADD(&network.allow, "a.test:22", "*.b.test");
    for (size_t i = 0; i < COUNT_OF(rewriters); i++) {
        AUTO_BUF struct buf once = {0};
        AUTO_BUF struct buf twice = {0};
        rewriters[i]((struct span){(const char *)data, size}, &network, &once);
        rewriters[i]((struct span){buf_text(&once), once.length}, &network, &twice);
        FUZZ_CHECK(once.length == twice.length &&
                   memcmp(buf_text(&once), buf_text(&twice), once.length) == 0);
    }
    network_free(&network);
    return 0;
}
