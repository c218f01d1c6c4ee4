/* A job that commits can list any directory in an index as a submodule, and git in the workspace
 * then obeys the `.git` there. One that commands made is held to the rules for an entry. Any other
 * may be the user's, so it is never changed, only warned of. All of this may block. */
#pragma once

#include "src/plan/findings.h"

/* What held before the commands ran. */
struct git_submodules {
    char *checkout; /* the top of the working tree */
    uint64_t began; /* in the form of a birth time */
    json_t *known;  /* as keys, the identity of each submodule's `.git` */
};

/* False with errno set if memory runs out. */
bool git_submodules_begin(struct git_submodules *submodules, const struct facts *facts);

/* Call after git_check_entries, with the same arguments. */
void git_submodules_check(struct git_submodules *submodules, const char *common, const char *data,
                          const struct strv *closed, const struct facts *facts,
                          struct findings *findings);

void git_submodules_free(struct git_submodules *submodules);
