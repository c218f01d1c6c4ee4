/* Formats errors, and maps their codes to public names and JSON-RPC numbers. */
#include "src/base/error.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *name;
    int number;
} codes[] = {
    [ERROR_NONE] = {"INTERNAL_ERROR", -32603},
    [ERROR_PARSE] = {"PARSE_ERROR", -32700},
    [ERROR_INVALID_REQUEST] = {"INVALID_REQUEST", -32600},
    [ERROR_METHOD_NOT_FOUND] = {"METHOD_NOT_FOUND", -32601},
    [ERROR_INVALID_PARAMS] = {"INVALID_PARAMS", -32602},
    [ERROR_EXECUTION] = {"EXECUTION_ERROR", -32010},
    [ERROR_POLICY_DENIED] = {"POLICY_DENIED", -32011},
    [ERROR_LIMIT] = {"LIMIT_EXCEEDED", -32012},
    [ERROR_NOT_FOUND] = {"NOT_FOUND", -32013},
};

void error_format(struct error *err, enum error_code code, const char *format, ...)
{
    struct error next = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(next.text, sizeof(next.text), format, args);
    va_end(args);
    *err = next;
}

const char *error_name(enum error_code code)
{
    return codes[code].name;
}

int error_number(enum error_code code)
{
    return codes[code].number;
}
