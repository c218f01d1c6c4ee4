/* The parts of `sbxctl exec` that the shell wrapper shares. `args` are verb_exec's. */
#pragma once

#include "client/ctl/args.h"
#include "client/ctl/session.h"

/* Adds the params that say how this process's streams are carried. */
bool exec_add_streams(const struct args *args, json_t *params, struct error *err);

/* After the `attempts`th attempt: whether to make another, on a new connection. */
bool exec_may_retry(const struct sbx_client *client, const struct session_outcome *outcome,
                    int attempts);

/* Prints the failure or the hints, and returns the exit status. */
int exec_report(const struct args *args, const json_t *params,
                const struct session_outcome *outcome);
