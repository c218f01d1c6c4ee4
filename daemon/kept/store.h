/* The directories of kept jobs, in the state directory. Each holds a log (log.h) and "job.json":
 *
 *   {"v": 1, "listing": {...}, "exec": {...}}, and once the job has ended also
 *   "bytes": [OUT, ERR], and "result": {...} or "error": {"code": NAME, "message": TEXT}
 *
 * Several daemons may share them. A job's daemon holds a lock on its directory until the end is
 * stored. These block, so call them on a worker, unless they say otherwise. */
#pragma once

#include "src/base/error.h"
#include "src/base/json.h"

#include <stdint.h>

#define KEPT_VERSION 1
#define KEPT_JOBS_MAX 4096
#define KEPT_LISTED_MAX 20

/* Does no I/O. NULL if there is no state directory, or `name` is not that of a kept job. */
char *kept_store_path(const char *name);

/* Makes the directory, and returns the descriptor that holds its lock, or -1. */
int kept_store_create(const char *directory);

/* Replaces the record. */
bool kept_store_save(const char *directory, const char *text);

/* The record of a job that has ended. One that died with its daemon is given an `error`. */
json_t *kept_store_load(const char *name, struct error *err);

/* The listings of the jobs that ended last, the oldest first. */
json_t *kept_store_list(void);

/* Deletes jobs that ended over `age_ms` ago or exceed KEPT_JOBS_MAX, and then the oldest output,
 * until at most `size` bytes are left. */
void kept_store_sweep(uint64_t size, uint64_t age_ms);
