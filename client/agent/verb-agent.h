/* The two ways into client/agent. */
#pragma once

#include "client/ctl/args.h"

extern const struct verb verb_agent;

/* Whether sbxctl was started under one of the wrapper's names. */
bool wrapper_is_called(const char *argv0);

/* Runs bash with these arguments in a sandbox, and returns the exit status. */
int wrapper_main(char *const *argv);
