/* A filtered file is text, which for XML and properties is valid again. A refused one leaves
 * nothing. The input is tried as each file of the table. */
#include "src/filter/filter.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (const struct mixed_file *file = secrets_mixed; file->path; file++) {
        AUTO_BUF struct buf out = {0};
        AUTO_BUF struct buf again = {0};
        struct filter_fault fault = {0};
        if (!filter_settings(file, (const char *)data, size, &out, &fault)) {
            FUZZ_CHECK(fault.reason && out.length == 0);
            continue;
        }
        FUZZ_CHECK(strlen(buf_text(&out)) == out.length);
        if (file->format == FORMAT_XML || file->format == FORMAT_PROPERTIES)
            FUZZ_CHECK(filter_settings(file, buf_text(&out), out.length, &again, &fault));
    }
    AUTO_BUF struct buf token = {0};
    FUZZ_CHECK(filter_npm_token((const char *)data, size, "//r/", &token) == (token.length > 0));
    return 0;
}
