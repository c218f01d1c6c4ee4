/* The table of agents. */
#include "client/agent/agent.h"

#include <fnmatch.h>
#include <string.h>

const struct agent *const agents[] = {
    &agent_claude, &agent_codex, &agent_gemini, &agent_opencode, NULL,
};

const struct agent *agent_find(const char *name)
{
    for (size_t i = 0; agents[i]; i++)
        if (strcmp(agents[i]->name, name) == 0)
            return agents[i];
    return NULL;
}

bool agent_lists(const char *const *variables, const char *name)
{
    for (; variables && *variables; variables++)
        if (fnmatch(*variables, name, 0) == 0)
            return true;
    return false;
}
