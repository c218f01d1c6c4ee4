/* Checks the worktree and submodule entries that a job could create or change, and evicts whatever
 * in them a later git would obey. The user may have made one meanwhile, so a harmless entry stays
 * wherever it points; but a pointer that leaves the workspace is recorded as a command's. */
#pragma once

#include "src/plan/findings.h"

/* Passes over the entries with the `closed` identities. Blocks. */
void git_check_entries(const char *common, const char *data, const struct strv *closed,
                       const struct facts *facts, struct findings *findings);

/* Checks the whole `.git` directory at resolved `path` as a submodule's entry, and its entries. */
void git_check_clone(const char *path, const struct strv *closed, const struct facts *facts,
                     struct findings *findings);
