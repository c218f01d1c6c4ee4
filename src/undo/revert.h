/* Undo and redo: chooses the checkpoints and paths, refuses conflicts, and records the result. */
#pragma once

#include "src/undo/index.h"

struct revert_request {
    bool redo;
    int64_t id;        /* 0 for the latest that can be taken back */
    bool since;        /* and every later one too */
    struct strv paths; /* only these and what is under them, relative to the workspace; or all */
    bool dry_run, force;
};

/* The protocol's result, or NULL with `err`. `running` records any other differences that this
 * finds, and may be NULL. */
json_t *revert_run(struct index *index, const struct revert_request *request,
                   struct recording *running, struct error *err);

/* Within a transaction: checks `*id`, or for 0 sets it to the latest checkpoint with changes. */
bool revert_find(struct store *store, int64_t *id, struct error *err);
