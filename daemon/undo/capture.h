/* Saves a workspace before a job's command, and records afterwards what changed. If that fails the
 * command still runs, and the result has a warning. For the loop only.
 *
 *   SAVING -> RUNNING -> RECORDING -> (freed)
 */
#pragma once

#include "daemon/sandbox/plan.h"
#include "src/plan/findings.h"
#include "src/policy/request.h"

#define CAPTURE_WAIT_MS 1900 /* the most that a command waits for the saving */

struct capture_result {
    json_t *files; /* NULL if nothing is known */
    int64_t checkpoint;
    bool undone;
};

/* Set the last two members and zero the rest. Free `result.files` afterwards. */
struct undo_waiter {
    struct undo_capture *capture; /* NULL unless a command's changes are still to be recorded */
    bool waiting;                 /* until `ready` is called */
    struct capture_result result;

    struct findings *findings; /* takes the warnings */
    void (*ready)(struct undo_waiter *waiter);
};

/* After each of these two, go on at once unless `waiting` is set. */
void undo_capture_begin(struct undo_waiter *waiter, struct plan *plan,
                        const struct request *request);
void undo_capture_end(struct undo_waiter *waiter, bool revert);

/* Stops waiting. The changes are still recorded. Does nothing once `capture` is NULL. */
void undo_capture_abandon(struct undo_waiter *waiter);
