/* Runs one real command that tries each of the sandbox's restrictions, against files and a port
 * made for the purpose. Further commands try what a sandbox must not break. */
#pragma once

#include "client/sbx.h"

enum outcome { OUTCOME_UNTESTED, OUTCOME_HELD, OUTCOME_BREACHED };

#define PROBE_ABILITIES 3

/* Something that ordinary commands rely on. */
struct ability {
    const char *name;
    bool required;
    const char *state; /* "on", "off" or "untested" */
    char detail[768];
};

struct probe {
    struct ability abilities[PROBE_ABILITIES];
    enum outcome files, carve_outs, secrets, network, daemon_socket, processes;
};

/* Works in a new directory under `base`, and removes it. `socket` is the daemon's. Fails when the
 * command did not run, or could not write in its workspace. */
bool probe_run(struct sbx_client *client, const char *base, const char *socket, struct probe *probe,
               struct sbx_error *error);
