/* Runs one command through the daemon so that it behaves like a child of this process: relays its
 * streams, and forwards signals and terminal size changes to it. */
#pragma once

#include "client/ctl/signals.h"
#include "client/sbx.h"

#include <jansson.h>

struct session_outcome {
    json_t *result;    /* the caller's to release; NULL when there was none */
    json_t *diagnosis; /* likewise; what `diagnose` said of it */
    int exit_status;   /* the result's, as a shell would give it */
    bool failed;       /* sbx refused or failed, as `error` says */
    struct sbx_error error;
    struct caught_signal ended_by; /* the signal that cancelled it; SIGPIPE if a reader closed */
};

/* Runs `exec` with these params to its end. `tty`, `stdin` and `pipes` among them say how the
 * streams are carried. It changes how this process takes signals, so call it once. With
 * `diagnose`, it then asks the daemon about whatever went wrong. */
void session_run(struct sbx_client *client, const json_t *params, bool diagnose,
                 struct session_outcome *outcome);
