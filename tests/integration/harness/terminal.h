/* A pseudo-terminal for the programs that a test starts, and what they have shown on it. */
#pragma once

#include "src/base/macro.h"

#include <stdbool.h>
#include <stddef.h>

struct test_terminal {
    int master, slave;
    const char *name; /* NULL until it is open */
    char shown[64 * KIB];
    size_t length;
};

/* Opens a new one, on which nothing has been shown. */
void test_terminal_open(struct test_terminal *terminal);

/* Reads what is waiting, and says whether `part` has been shown so far. Never blocks. */
bool test_terminal_shows(struct test_terminal *terminal, const char *part);
