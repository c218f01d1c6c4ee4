/* Stands in for one command: carries its streams, and passes on what happens to this process. */
#pragma once

#include "client/ctl/signals.h"
#include "client/sbx.h"

#include <jansson.h>

struct session_outcome {
    json_t *result;  /* the caller's to release; NULL when there was none */
    int exit_status; /* the result's, as a shell would give it */
    bool failed;     /* sbx refused or failed, as `error` says */
    struct sbx_error error;
    struct caught ended_by; /* what ended it from this side, or 0; SIGPIPE when a reader left */
};

/* Runs `exec` with these params to its end. `tty`, `stdin` and `pipes` among them say how the
 * streams are carried. It changes how this process takes signals, so call it once. */
void session_run(struct sbx_client *client, const json_t *params, struct session_outcome *outcome);
