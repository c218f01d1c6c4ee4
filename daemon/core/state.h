/* The running daemon's own state: its counters, and whether it is stopping. For the loop only. */
#pragma once

#include "src/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* What `status` reports. */
struct counters {
    uint64_t started_at;                 /* when the daemon started, by event_now_ms */
    uint64_t started, finished, refused; /* jobs */
    uint64_t pool_hits, pool_misses;
};

extern struct counters counters;

/* `stop` is what daemon_stop will call, once. False when memory ran out. */
bool daemon_state_start(void (*stop)(void));

/* Ends every job, answers it, and then ends the loop. Returns before that is done. */
void daemon_stop(void);
bool daemon_is_stopping(void);

/* Refuses new work while the daemon is stopping, with an error that says a retry is safe. */
bool daemon_check_running(struct error *err);

/* Call when work has ended. Freed memory goes back to the system if no call follows for a second.
 */
void memory_trim_soon(void);
