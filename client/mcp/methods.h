/* The Model Context Protocol's methods, with the `initialize` handshake or without it. */
#pragma once

#include "client/mcp/calls.h"

/* Acts on one frame from the agent. */
void methods_handle(struct server *server, const char *frame, size_t length);
