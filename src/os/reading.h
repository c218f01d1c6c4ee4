/* Tells a file that is absent or unreadable from a read that merely failed, as for lack of
 * descriptors. Taking the second for the first would leave whatever the file names unprotected.
 *
 * So the functions here, and those in file.h that read, keep each thread's first such failure. Code
 * that decides from what it reads runs between reading_begin and reading_check, and its separate
 * reads need no checks of their own. */
#pragma once

#include "src/base/error.h"

#include <dirent.h>
#include <sys/stat.h>

/* Forgets earlier failures. */
void reading_begin(void);

/* False if a read has failed since reading_begin. The error ends with `consequence`. */
bool reading_check(const char *consequence, struct error *err);

/* Call it after any other read of `path`. It judges errno, which may be 0, and leaves it so. */
void reading_note(const char *path);

/* opendir, fdopendir and readdir. reading_adopt takes over `fd`, which may be a failed open's. */
DIR *reading_open(const char *path);
DIR *reading_adopt(int fd, const char *path);
const struct dirent *reading_next(DIR *listing, const char *path);

/* lstat, and the same relative to a directory. True on success. */
bool reading_stat(const char *path, struct stat *info);
bool reading_stat_at(int directory, const char *path, struct stat *info);

/* path_join, for a path that is about to be read. */
char *reading_join(const char *directory, const char *name);

/* The allocated path that an open file has now. NULL if it has none, and on systems but Linux. */
char *reading_locate(int fd, const char *former_path);
