/* The tools that the server offers. */
#pragma once

#include "client/mcp/calls.h"

/* These return NULL when memory runs out. */
json_t *tools_list(const struct shell *shell);
json_t *tools_instructions(const struct shell *shell);

/* Answers `tools/call`, now or later. `can_ask`: the client takes elicitation. */
void tools_call(struct server *server, const struct reply *reply, json_t *params, bool can_ask);
