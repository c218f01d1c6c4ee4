/* Claude Code, which takes its shell from a variable. */
#include "client/agent/agent.h"

static bool prepare(struct launch *launch, struct error *err)
{
    (void)err;
    launch_setenv(launch, "CLAUDE_CODE_SHELL", launch->wrapper);
    return true;
}

const struct agent agent_claude = {
    .name = "claude",
    .confined = "Claude Code's Bash and Monitor tools",
    .unconfined = "its file and web tools, hooks and MCP servers",
    .prepare = prepare,
};
