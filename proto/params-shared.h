/* Readers that params-request.c and params.c both use. */
#pragma once

#include "src/policy/field.h"

field_reader params_read_directory; /* const char *, borrowed: an absolute path */
field_reader params_read_extent;    /* uint16_t: a terminal's rows or columns */

/* Fails, naming the key and what to give, when it is missing or null. */
bool params_require(const struct field *object, const char *key, const char *expected);
