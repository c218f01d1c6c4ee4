/* Errors owned by the caller, so that reporting one never allocates. */
#pragma once

#include "src/base/macro.h"

#include <stdbool.h>

enum error_code {
    ERROR_NONE,
    ERROR_PARSE,
    ERROR_INVALID_REQUEST,
    ERROR_METHOD_NOT_FOUND,
    ERROR_INVALID_PARAMS,
    ERROR_EXECUTION,
    ERROR_POLICY_DENIED,
    ERROR_LIMIT,
    ERROR_NOT_FOUND,
};

/* Programs branch on `code`. People read `text`, which names the cause and the remedy. */
struct error {
    enum error_code code;
    char text[1536];
    bool outdated; /* the open sandbox will take no more commands */
    bool stopping; /* the daemon is stopping, and started nothing for this request */
};

/* Fills `err`, truncating the text. The arguments may point into `err`. */
void error_format(struct error *err, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);

static inline bool error_false(void)
{
    return false;
}

/* As error_format, and evaluates to false: `return error_set(...)`. */
#define error_set(...) (error_format(__VA_ARGS__), error_false())

static inline bool error_no_memory(struct error *err)
{
    return error_set(err, ERROR_LIMIT, "out of memory; try again when fewer jobs are running");
}

/* The public name, as in `data.code`. */
const char *error_name(enum error_code code);

/* The JSON-RPC error number. */
int error_number(enum error_code code);
