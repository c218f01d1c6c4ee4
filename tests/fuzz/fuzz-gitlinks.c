/* The paths from an index are whole and within their bound. An input is an index, and
 * perhaps SEPARATOR and the shared part of that index. */
#include "src/policy/gitlinks.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

#define SEPARATOR "\nSHARED\n"

static bool read_shared(void *context, const char *name, struct buf *content)
{
    const struct buf *shared = context;
    FUZZ_CHECK(strncmp(name, "sharedindex.", 12) == 0 && !strchr(name, '/'));
    buf_append(content, buf_text(shared), shared->length);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *separator = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
    const size_t length = separator ? (size_t)(separator - data) : size;
    AUTO_BUF struct buf index = {0};
    AUTO_BUF struct buf shared = {0};
    AUTO_BUF struct buf paths = {0};
    buf_append(&index, data, length);
    if (separator)
        buf_append(&shared, separator + strlen(SEPARATOR), size - length - strlen(SEPARATOR));
    if (gitlinks_parse(&index, read_shared, &shared, &paths) && paths.length > 0)
        FUZZ_CHECK(paths.length <= GITLINKS_TEXT_MAX && paths.data[paths.length - 1] == '\0');
    return 0;
}
