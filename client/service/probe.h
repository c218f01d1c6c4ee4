/* Runs one real command that tries each of the sandbox's restrictions, against files and a port
 * made for the purpose. */
#pragma once

#include "client/sbx.h"

enum outcome { OUTCOME_UNTESTED, OUTCOME_HELD, OUTCOME_BREACHED };

struct probe {
    enum outcome files, carve_outs, secrets, network, daemon_socket, processes;
};

/* Works in a new directory under `base`, and removes it. `socket` is the daemon's. Fails when the
 * command did not run, or could not write in its workspace. */
bool probe_run(struct sbx_client *client, const char *base, const char *socket, struct probe *probe,
               struct sbx_error *error);
