/* sbxctl agent --inside: the whole agent is one job in a sandbox. */
#pragma once

#include "client/agent/agent.h"

extern const struct flag inside_flags[];

bool inside_check_flags(const struct args *args, struct error *err);

/* Whether the flags ask about the private directory, so that no agent starts. */
bool inside_only_manages(const struct args *args);

/* `params` are the sandbox's, from the flags. Returns the exit status. */
int inside_run(const struct agent *agent, const struct args *args, const char *program,
               json_t *params);

/* What became of the caller's keys. */
struct model_access {
    const struct model_key *key; /* the first that is set, or else the agent's first */
    const char *url;             /* its model's */
    struct buf summary;          /* for the line at the start */
};

/* Adds each of the agent's keys that the caller has to `params`, as a secret that is bound to its
 * model's host. One that --env gives is passed as it is, and its host is granted. */
bool inside_add_keys(const struct agent *agent, json_t *params, struct model_access *access,
                     struct error *err);
