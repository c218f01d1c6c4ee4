/* Any frame can be answered, in one line that carries the id it came with. */
#include "proto/rpc.h"
#include "src/base/json.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_answer(json_t *id, const struct error *fault)
{
    AUTO_JSON json_t *answer = fault ? rpc_error(id, fault) : rpc_result(id, json_object());
    AUTO_BUF struct buf out = {0};
    rpc_write(&out, FRAMING_LINES, answer);
    FUZZ_CHECK(!out.failed && strchr(out.data, '\n') == out.data + out.length - 1);
    struct error err;
    AUTO_JSON json_t *parsed = rpc_parse(out.data, out.length, &err);
    FUZZ_CHECK(json_equal(json_object_get(parsed, "id"), id));
}

static void check_call(json_t *message)
{
    struct rpc_call call;
    struct error err;
    if (!rpc_read_call(message, &call, &err))
        check_answer(call.id, &err);
    else if (call.id)
        check_answer(call.id, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    AUTO_JSON json_t *message = rpc_parse((const char *)data, size, &err);
    if (!message)
        check_answer(json_null(), &err);
    else if (!json_is_array(message))
        check_call(message);
    for (size_t i = 0; i < json_array_size(message); i++)
        check_call(json_array_get(message, i));
    return 0;
}
