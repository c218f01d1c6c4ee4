/* The params of `output` and `wait`, on the terms of params.h. */
#pragma once

#include "proto/output.h"
#include "src/base/error.h"

#include <stdint.h>

#define OUTPUT_LIMIT_DEFAULT (256 * KIB)
#define OUTPUT_LIMIT_MAX (1 * MIB)
#define WAIT_FOREVER UINT64_MAX

/* One stream, or both in the order in which they came. */
enum output_view { VIEW_STDOUT = STREAM_STDOUT, VIEW_STDERR = STREAM_STDERR, VIEW_BOTH };

struct kept_params {
    const char *job;
    uint64_t wait_ms;
    enum output_view view;  /* `output` only */
    uint64_t offset, limit; /* likewise */
    bool with_exec;         /* `wait` only */
};

bool params_output(json_t *params, struct kept_params *out, struct error *err);
bool params_wait(json_t *params, struct kept_params *out, struct error *err);
