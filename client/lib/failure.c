/* Fills in the public struct sbx_error. */
#include "client/lib/failure.h"

#include <stdarg.h>
#include <stdio.h>

void failure_format(struct sbx_error *error, const char *code, const char *format, ...)
{
    if (!error)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof(error->message), format, args);
    va_end(args);
    snprintf(error->code, sizeof(error->code), "%s", code);
}
