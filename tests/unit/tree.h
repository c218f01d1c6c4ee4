/* A directory of its own for each test, which is also the current one. */
#pragma once

#include "tests/unit/unit.h"

#include <stdbool.h>

void tree_use(TCase *tests);

/* The resolved path of `name` in it, or of itself for "". Lives until the test ends. */
const char *in_tree(const char *name);

/* Runs a shell command there, which must succeed. */
void shell(const char *command);

bool exists(const char *path);

/* Lives until the test ends. */
const char *contents(const char *path);
