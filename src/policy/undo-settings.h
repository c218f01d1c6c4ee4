/* The policy's `undo`. */
#pragma once

#include "src/base/strv.h"

#include <stdint.h>

struct undo_settings {
    bool enabled;
    uint64_t max_file_size;
    uint64_t max_size;       /* of one workspace's store */
    uint64_t max_total_size; /* of all */
    uint64_t retention_ms;
    struct strv exclude; /* lines as in a .gitignore */
};

#define UNDO_DEFAULTS                                                                              \
    {                                                                                              \
        .enabled = true, .max_file_size = 128 * MIB, .max_size = UINT64_C(2048) * MIB,             \
        .max_total_size = UINT64_C(8192) * MIB, .retention_ms = UINT64_C(14) * 24 * 3600 * 1000    \
    }
