/* Large workspaces for the benchmark. */
#pragma once

#include "tests/bench/race.h"

/* Copies the sample project to home/NAME, and adds `directories` under packages/, a hundred to a
 * parent, with `files` in each. The files differ in size and content, and hold about `bytes` in
 * all. Returns the allocated path. One that an earlier row made is used again. */
char *tree_make(const char *name, size_t directories, size_t files, size_t bytes);

/* The allocated path of one of those directories. */
char *tree_directory(const char *tree, size_t number);

/* Runs `true` there until undo has saved everything. Returns how long the first took. */
double tree_settle(struct session *session, const char *tree);

/* Writes out what earlier work left in the page cache, so that no contender waits for it. */
void tree_sync(void);
