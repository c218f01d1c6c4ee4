/* The `shell` tool. The flags of `sbxctl mcp` fix its sandbox; a call chooses only the command, its
 * directory and its timeout. */
#pragma once

#include "client/ctl/args.h"

#include <jansson.h>

#define SHELL_NAME "shell"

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

/* Its entry in `tools/list`, or NULL when memory runs out. */
json_t *shell_describe(const struct shell *shell);

/* `command`, `cwd` and `timeout` for `exec`. Nothing else of a call ever reaches the daemon. */
json_t *shell_read_call(const struct shell *shell, json_t *arguments, struct error *err);
