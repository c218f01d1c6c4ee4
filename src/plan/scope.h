/* Which part of its workspace a command can change. Pure. */
#pragma once

#include "src/plan/facts.h"

/* Paths are relative to the workspace, and lists are sorted by strcmp. */
struct scope {
    struct strv closed;  /* what it cannot write or must not read */
    struct strv masked;  /* what it must not read, apart from .env files */
    uint64_t root_inode; /* tells the workspace from another directory that takes its path */
    /* The workspace's repository, if it can write that and it lies outside; or NULL. The path
     * starts with "../" and ends in a name. */
    char *repository;
    char *git_index;  /* absolute: the index file of the workspace's checkout, or NULL */
    char *git_prefix; /* the workspace as that index names it: "", or with a final slash */
};

/* False without memory. */
bool scope_plan(const struct facts *facts, struct scope *scope);
void scope_free(struct scope *scope);
