/* The params of history, diff, undo, redo and checkpoint. See params.h. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"

#include <jansson.h>
#include <stdint.h>

enum undo_method {
    UNDO_METHOD_HISTORY = 1 << 0,
    UNDO_METHOD_DIFF = 1 << 1,
    UNDO_METHOD_UNDO = 1 << 2,
    UNDO_METHOD_REDO = 1 << 3,
    UNDO_METHOD_CHECKPOINT = 1 << 4,
};

struct undo_params {
    char *cwd;
    int64_t id, since; /* 0 when not given */
    struct strv paths;
    uint64_t limit, offset;
    bool stat, dry_run, force;
};

bool params_undo(json_t *params, enum undo_method method, struct undo_params *out,
                 struct error *err);
void undo_params_free(struct undo_params *params);
