/* Starts other programs. Each child leads a new session, with default signals and /dev/null as
 * stdin. */
#pragma once

#include "src/base/buf.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

/* For a sandbox program, or sbx-init alone. It has an empty environment, `diagnostics` as stdout
 * and stderr, `control` as descriptor 3, and `extra` as 4 unless it is -1. All must be above 3.
 * Returns -1 with errno set. */
pid_t spawn_supervisor(char *const *argv, int control, int diagnostics, int extra);

/* Runs the program at argv[0] in "/", appends its stdout and discards its stderr. Blocks, and
 * returns its wait status, or -1 with errno set: ETIMEDOUT, EFBIG past `limit` bytes, or ECANCELED
 * once another thread sets `cancelled`. Its process group is then killed. */
int spawn_for_output(char *const *argv, char *const *env, uint64_t timeout_ms, size_t limit,
                     const atomic_bool *cancelled, struct buf *out);
