/* The input is a script, then optionally a NUL and one environment entry. It is also tried as an
 * argv, split at spaces. Nothing is run. */
#include "src/base/text.h"
#include "src/classify/classify.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Also checks that the reason is whole, printable text. */
static bool is_safe(const struct classify_input *input)
{
    struct verdict verdict;
    classify(input, &verdict);
    const size_t length = strnlen(verdict.reason, sizeof(verdict.reason));
    require(length > 0 && length < sizeof(verdict.reason) - 1);
    AUTO_BUF struct buf escaped = {0};
    text_escape(&escaped, verdict.reason);
    require(strcmp(buf_text(&escaped), verdict.reason) == 0);
    return verdict.safe;
}

/* No script may hide a command on the line before it or after it. */
static void check_neighbours(const char *script)
{
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    buf_printf(&before, "rm x\n%s", script);
    buf_printf(&after, "%s\nrm x", script);
    require(!is_safe(&(struct classify_input){.script = buf_text(&before), .workspace = "/ws"}));
    require(!is_safe(&(struct classify_input){.script = buf_text(&after), .workspace = "/ws"}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv env = {0};
    AUTO_STRV struct strv argv = {0};
    if (size > 0)
        buf_append(&text, data, size);
    const char *script = buf_text(&text);
    if (strlen(script) < text.length)
        strv_add(&env, script + strlen(script) + 1);
    for (const char *at = script; *(at += strspn(at, " ")); at += strcspn(at, " "))
        strv_adopt(&argv, strndup(at, strcspn(at, " ")));

    const struct classify_input input = {
        .script = script, .workspace = "/ws", .cwd = "/ws/src", .env = &env};
    if (is_safe(&input))
        check_neighbours(script);
    is_safe(&(struct classify_input){.script = script});
    is_safe(&(struct classify_input){.argv = &argv, .workspace = "/ws", .env = &env});
    return 0;
}
