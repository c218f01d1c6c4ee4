/* The tools `changes` and `undo`, which reach only the checkpoints of this server's commands. */
#pragma once

#include "client/mcp/calls.h"

/* Notes the checkpoint of an `exec` result. `background`: the agent went on working meanwhile. */
void changes_record(struct server *server, const json_t *result, bool background);

/* Each answers its call, now or later. */
void changes_show(struct call *call);
void changes_undo(struct call *call);
