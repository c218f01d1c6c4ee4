/* What the files for Claude Code share. */
#pragma once

#include "client/agent/agent.h"

/* A file in the session's directory. It holds the path of zsh, if that is the user's shell. */
#define CLAUDE_PLAN_FILE "plan.json" /* in the session's directory: the plan at the start */
#define CLAUDE_ZSH_FILE "zsh"

/* The agent's `before` and `after`; see claude-shell.c. */
bool claude_before(struct shell_call *call, struct error *err);
void claude_after(struct shell_call *call, const char *report);
