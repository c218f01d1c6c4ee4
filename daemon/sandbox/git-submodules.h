/* A job that commits can list any directory in an index as a submodule, and git in the workspace
 * then obeys the `.git` there. This holds each such `.git` to the rules for an entry. */
#pragma once

#include "daemon/sandbox/git-session.h"

/* Call after git_check_entries, with the repository's present paths. Blocks. */
void git_check_submodules(const struct git_session *session, const char *common, const char *data,
                          const struct facts *facts, struct findings *findings);
