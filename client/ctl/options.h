/* Turns the flags that describe a sandbox and a command into a request's params. The caller owns
 * each JSON value that is returned; NULL means that `err` is set. */
#pragma once

#include "client/ctl/args.h"

#include <jansson.h>

/* Mode, directories, environment, grants, limits, --approval and --explain. */
extern const struct flag options_sandbox_flags[];
extern const struct flag options_command_flags[];    /* -c */
extern const struct flag options_job_flags[];        /* --timeout, --in, and those for undo */
extern const struct flag options_checkpoint_flags[]; /* -C */

/* The params that `exec`, `plan` and `sandbox.open` share, from those of the flags that the verb
 * has. `mode`, `cwd` and `env` (the caller's allowlisted variables, then --env) are always there,
 * except that with --in the open sandbox supplies the defaults. */
json_t *options_params(const struct args *args, struct error *err);

/* Adds `command`, from -c or the operands. */
bool options_add_command(const struct args *args, json_t *params, struct error *err);

/* The two above, `timeout` and the undo switches, for a verb with all three tables. */
json_t *options_job(const struct args *args, struct error *err);

/* The params of `history`, `diff`, `undo`, `redo` and `checkpoint`: `cwd`, the operand as `id`, and
 * those of --since, --path, --stat, --dry-run and --force that were given. */
json_t *options_checkpoint(const struct args *args, struct error *err);

/* The params of `allow` and `revoke`. */
json_t *options_grants(const struct args *args, struct error *err);

/* A JSON string, or an error that calls the text `what` and shows why it cannot be one. */
json_t *options_string(const char *what, const char *text, struct error *err);

/* As options_string, for the absolute form of a path that is relative to the caller. */
json_t *options_path(const char *what, const char *path, struct error *err);
