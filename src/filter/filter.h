/* Takes the credentials out of a file of settings. Pure.
 *
 * Each format is parsed and written out again, so that only what was understood and judged is in
 * the result. Comments never are, since they often hold an old token. */
#pragma once

#include "src/base/buf.h"
#include "src/policy/secrets.h"

#define FILTER_SIZE_MAX (256 * KIB)

struct filter_fault {
    const char *reason; /* static, and never a part of the file */
    size_t line;        /* from 1; 0 if it has none */
};

/* Fills the empty `out`. After a failure it is empty again, and the file must be hidden whole. */
bool filter_settings(const struct mixed_file *file, const char *data, size_t length,
                     struct buf *out, struct filter_fault *fault);

/* Fills the empty `token` with what an .npmrc has for `registry` ("//HOST/PATH/"). False if none.
 */
bool filter_npm_token(const char *data, size_t length, const char *registry, struct buf *token);
