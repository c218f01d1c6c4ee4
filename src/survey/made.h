/* Tells the repositories that commands made, such as a build's cloned dependencies, from the
 * user's. It goes by birth times, which no command can set, and keeps each verdict in STATE/made as
 * a symlink called v1-INODE-BIRTHTIME. Without birth times, every repository is the user's. */
#pragma once

#include "src/survey/resolve.h"

struct survey;

#define MADE_JOBS_MAX 1024 /* the latest jobs whose times are remembered */

/* The present, in the form of a birth time. */
uint64_t made_time_now(void);

/* Bracket a job that runs under `facts`, and the survey that follows it. Neither blocks. The number
 * is 0 for a job that cannot write its workspace, and ending that does nothing. */
uint64_t made_job_begin(const struct facts *facts);
void made_job_end(uint64_t number);

/* Records that a command made resolved `path`. */
void made_record(const char *state_dir, const char *path);
bool made_is_recorded(const char *state_dir, const char *path);

/* Whether something other than the directory that the file `mark` records is at `path` now. */
bool made_is_replaced(const char *state_dir, const char *mark, const char *path);

/* Whether the `.git` directory `entry` is recorded, or is recorded now: it was born during a job
 * that has not ended, and its checkout lies below a directory that a job made or the user named. */
bool made_repository(const struct survey *survey, const struct found *entry);
