/* How a test says that this host cannot give it what it needs. tests/tally.py reads the line that
 * is printed, and counts the test as skipped. */
#pragma once

#include <check.h>
#include <stdio.h>
#include <unistd.h>

/* Ends the test as skipped unless `condition` holds. The rest is the reason, as for printf. Use it
 * in the test's own body, after the checks that every host can make: those can still fail.
 * A missing sandbox is never a reason to skip. */
#define SKIP_UNLESS(condition, ...)                                                                \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            char skip_reason[512];                                                                 \
            snprintf(skip_reason, sizeof(skip_reason), __VA_ARGS__);                               \
            dprintf(STDOUT_FILENO, "SKIPPED %s:%d: %s\n", tcase_name(), _i, skip_reason);          \
            return;                                                                                \
        }                                                                                          \
    } while (0)
