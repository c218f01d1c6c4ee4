/* Tells a file that is absent or unreadable from a read that merely failed, as for lack of
 * descriptors. Taking the second for the first would leave whatever the file names unprotected, so
 * the survey fails on it. The first such failure is kept for each thread. */
#pragma once

#include "src/base/error.h"
#include "src/survey/watch.h"

#include <dirent.h>

/* Forgets earlier failures. */
void reading_begin(void);

/* Call it after a failed read of `path`. It judges errno, and leaves it as it is. */
void reading_note(const char *path);

/* False if a read has failed since reading_begin. */
bool reading_check(struct error *err);

/* opendir, having watched every entry, and readdir. Both note a failure. */
DIR *reading_list(struct watch *watch, const char *path);
const struct dirent *reading_next(DIR *listing, const char *path);
