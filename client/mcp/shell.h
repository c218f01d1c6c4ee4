/* The `shell` tool. The flags of `sbxctl mcp` fix its sandbox; a call chooses only the command, its
 * directory, its input and its timeout. */
#pragma once

#include "client/ctl/args.h"

#include <jansson.h>

extern const struct flag shell_flags[];

struct shell {
    json_t *sandbox;     /* the params of `sandbox.open`, always with a `workspace` */
    json_t *given;       /* that workspace as it was named, if that was through a symlink */
    uint64_t timeout_ms; /* the most that a call may ask for; 0 for no bound */
    size_t max_output;   /* bytes kept of each stream */
    bool persistent;     /* all calls share one sandbox */
};

bool shell_configure(struct shell *shell, const struct args *args, struct error *err);
void shell_free(struct shell *shell);

bool shell_has_mode(const struct shell *shell, const char *mode);
bool shell_may_reach_network(const struct shell *shell);

/* Adds what depends on the flags to its entry in `tools/list`. False when memory runs out. */
bool shell_describe(const struct shell *shell, json_t *tool);

/* Whether a call with these checked arguments may return before its command ends. */
bool shell_yields(const json_t *arguments);

/* The params of `exec` that those arguments give. None of them widens the sandbox. */
json_t *shell_read_call(const struct shell *shell, const json_t *arguments, struct error *err);
