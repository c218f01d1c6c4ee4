#include "src/plan/command.h"

#include "src/base/buf.h"

#include <string.h>

/* Linux caps one argument at 128 KiB, NUL included. */
#define ARGUMENT_MAX (128 * KIB - 1)

/* bash joins the pieces again and clears them, so the script sees what it would under -c. */
static void add_long_script(struct strv *argv, const char *script, size_t length)
{
    AUTO_STRV struct strv pieces = {0};
    struct buf join = {0};
    buf_puts(&join, "eval \"set --; ");
    for (size_t at = 0; at < length;) {
        size_t size = min_size(length - at, ARGUMENT_MAX);
        for (int back = 0; back < 3 && (script[at + size] & 0xc0) == 0x80; back++)
            size--;
        strv_adopt(&pieces, strndup(script + at, size));
        buf_printf(&join, "${%zu}", pieces.count);
        at += size;
    }
    buf_putc(&join, '"');
    strv_adopt(argv, buf_take(&join));
    strv_add(argv, "bash");
    strv_extend(argv, &pieces);
    argv->failed |= pieces.failed;
}

bool command_plan(const struct request *request, struct strv *argv, struct error *err)
{
    const char *script = request->script;
    if (!script) {
        strv_extend(argv, &request->argv);
    } else if (strlen(script) > ARGUMENT_MAX) {
        STRV_ADD(argv, "bash", "-c");
        add_long_script(argv, script, strlen(script));
    } else if (script[0] == '-' || script[0] == '+') {
        STRV_ADD(argv, "bash", "-c", "--", script);
    } else {
        STRV_ADD(argv, "bash", "-c", script);
    }
    return !argv->failed || error_no_memory(err);
}
