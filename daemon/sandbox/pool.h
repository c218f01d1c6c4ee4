/* Supervisors that are started ahead, for the rules that were used last. Each is handed out once.
 */
#pragma once

#include "daemon/sandbox/supervisor.h"

bool pool_start(void);

/* A supervisor, ready or still starting, whose sandbox is the one that `plan` describes; or NULL.
 * The caller must set its `owner` and `context`. */
struct supervisor *pool_take(struct plan_cache *cache, const struct plan *plan);

/* Asks for one more supervisor for the plan cache, a moment from now. */
void pool_refill(struct plan_cache *cache);

/* Says that a workspace is changing. Once that pauses, the supervisors that it has outdated are
 * built again. */
void pool_note_change(void);

/* Has `done` called after each survey that this leads to. It must call pool_note_change, for the
 * next workspace to have its turn. */
void pool_on_renewal(void (*done)(void));

void pool_clear(void);
size_t pool_ready_count(void);
