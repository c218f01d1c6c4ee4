/* The commands that this server runs. The model names one by a handle, which is a number of the
 * server's own, so it can reach no other job of the daemon. */
#pragma once

#include "client/mcp/calls.h"

/* The tools `shell`, `shell_job` and `shell_output`. Each answers its call, now or later. */
void jobs_start(struct call *call);
void jobs_poll(struct call *call);
void jobs_read(struct call *call);

/* The user's answer to a question: as the response to `elicitation/create`, or from 2026-07-28 as a
 * call that is repeated with a `requestState`. */
void jobs_take_response(struct server *server, const char *id, const json_t *response);
void jobs_resume(struct call *call);

/* For a cancelled call. Its command ends, unless the model already has a handle for it. */
void jobs_abandon(struct call *call);

/* Answers the calls that have waited long enough. Returns when the next one has, or NEVER. */
int64_t jobs_advance(struct server *server);

void jobs_free(struct server *server);
