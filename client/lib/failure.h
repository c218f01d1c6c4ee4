/* Fills in the public struct sbx_error. */
#pragma once

#include "client/sbx.h"
#include "src/base/error.h"

#define FAILURE_NOT_RUNNING "NOT_RUNNING"
#define FAILURE_CONNECTION "CONNECTION_ERROR"

/* Does nothing when `error` is NULL. */
void failure_format(struct sbx_error *error, const char *code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* As failure_format, and evaluates to false. */
#define failure_set(...) (failure_format(__VA_ARGS__), error_false())

static inline bool failure_no_memory(struct sbx_error *error)
{
    return failure_set(error, error_name(ERROR_LIMIT), "out of memory");
}
