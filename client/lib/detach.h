/* Starts a program that inherits nothing from its caller: it gets a new session, "/" as its
 * directory, no descriptor but its log, and default signals. Its parent is a short-lived
 * intermediate process, so the caller can learn of an early exit and yet is left with no child. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct detached {
    pid_t intermediate;
    int report; /* readable once the program has ended */
};

/* Sets errno on failure. A program that cannot be executed exits with 127. */
bool detach_start(char *const *argv, char *const *env, int log, struct detached *child);

/* Stops watching the program, which keeps running. Returns its wait status if it has ended, else
 * -1. */
int detach_finish(struct detached *child);
