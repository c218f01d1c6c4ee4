/* The blocking half of allow and revoke: finding the workspace, checking grants, and storing them.
 */
#pragma once

#include "src/plan/facts.h"
#include "src/policy/remembered.h"

struct grant_change {
    char *workspace; /* resolved */
    json_t *asked;   /* a grant set as it was given, or NULL for all */
    json_t *changed; /* the grant set that was added or removed, in its stored form */
    json_t *directories;
    struct strv risks;
    bool unseen; /* the user has not named the grants, which a command may have chosen */
    struct error err;
};

/* Sets `workspace`: the request's, else the nearest directory from its `cwd` up that is in `known`
 * or has a history, else `cwd`. */
bool grant_change_locate(struct grant_change *change, const struct request *request,
                         const struct strv *known);

/* `facts` are from a survey of the workspace with the grants. */
bool grant_change_allow(struct grant_change *change, const struct facts *facts);
bool grant_change_revoke(struct grant_change *change);
void grant_change_free(struct grant_change *change);
