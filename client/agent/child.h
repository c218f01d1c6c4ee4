/* Finds a program, and runs it as a child that stands in for this process. */
#pragma once

#include "src/base/error.h"

/* The allocated, absolute path of the first executable `name` on PATH, or NULL. */
char *child_find(const char *name);

/* Runs the program to its end, and gives its wait status. It shares this process's group and
 * terminal, gets the signals that are sent to this process, and stops this process when it stops.
 */
bool child_run(const char *program, char *const *argv, char *const *env, int *status,
               struct error *err);

/* The exit status for a wait status. For a death by signal, dies likewise if that is possible. */
int child_exit_status(int status);
