/* Starts the daemon's parts, and stops them in order. */
#pragma once

#include "src/base/error.h"

/* Starts everything but the listener: signals, workers, the reaper, the pool and the plan caches.
 * From then on, daemon_stop ends the loop. */
bool lifecycle_start(struct error *err);
