/* Runs a program that keeps nothing of its caller: a new session, "/" as its directory, no
 * descriptor but its log, and default signals. A short-lived go-between is its parent, so the
 * caller learns of an early exit and is left with no child. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct detached {
    pid_t go_between;
    int report; /* readable once the program has ended */
};

/* Sets errno on failure. A program that cannot be executed exits with 127. */
bool detach_start(char *const *argv, char *const *env, int log, struct detached *child);

/* Lets the program go. Returns its wait status if it has ended, else -1. */
int detach_finish(struct detached *child);
