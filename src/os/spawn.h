/* Starts a sandbox program, or sbx-init alone. */
#pragma once

#include <sys/types.h>

/* The child leads a new session, with an empty environment, default signals, /dev/null as stdin,
 * `diagnostics` as stdout and stderr, `control` as descriptor 3, and `extra` as 4 unless it is
 * -1. All must be above 3. Returns -1 with errno set. */
pid_t spawn_supervisor(char *const *argv, int control, int diagnostics, int extra);
