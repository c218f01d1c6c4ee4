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
    bool sandbox_lost;             /* nothing ran, because the open sandbox is outdated or gone */
    char *report; /* the caller's to free; the text that had the `marker`, or NULL */
};

/* Runs `exec` with these params to its end. `tty`, `stdin` and `pipes` among them say how the
 * streams are carried. It changes how this process takes signals, so do little after it. With
 * `diagnose`, it then asks the daemon about whatever went wrong. */
void session_run(struct sbx_client *client, const json_t *params, bool diagnose,
                 struct session_outcome *outcome);

struct session_options {
    bool diagnose;
    const char *marker; /* of a report on stdout, as in marked.h, or NULL; not with `pipes` */
};

void session_run_with(struct sbx_client *client, const json_t *params,
                      const struct session_options *options, struct session_outcome *outcome);
