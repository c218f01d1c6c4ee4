/* Which part of its workspace a command can change. Pure. */
#pragma once

#include "src/plan/facts.h"

struct scope {
    struct strv closed;  /* relative, and sorted by strcmp: what it cannot write or must not read */
    struct strv masked;  /* likewise: what it must not read, apart from .env files */
    uint64_t root_inode; /* tells the workspace from another directory that takes its path */
};

/* Sets `closed.failed` without memory. */
void scope_plan(const struct facts *facts, struct scope *scope);
