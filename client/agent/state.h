/* A session's directory, through which `sbxctl agent` tells each run of the wrapper what to do:
 *
 *   session.json   version, agent, socket, `open` (the params of sandbox.open, without the values
 *                  of secrets), `flags` (words for each command's exec), `fixed` (the variables of
 * --env and --unset), `workspace` and `hidden` (its hidden paths) sandbox        the name of the
 * current sandbox worktree-HASH/ the same two files, for a worktree's sandbox sbx-bash, bin/bash
 * links to sbxctl; the wrapper finds its session from the one it ran as
 */
#pragma once

#include "client/sbx.h"
#include "src/base/error.h"
#include "src/base/json.h"

#define STATE_VERSION 1
#define STATE_PREFIX "sbx-session." /* how the directory's name starts */
#define STATE_SESSION "session.json"
#define STATE_SANDBOX "sandbox"
#define STATE_RUNNING "running" /* locked by `sbxctl agent`; sbxd prunes abandoned sessions */

/* Marks the session as running until the descriptor is closed. -1 if it cannot. */
int state_hold(const char *directory);

/* Replaces a file in the directory in one step. */
bool state_write(const char *directory, const char *name, const char *text, struct error *err);

/* A file's allocated contents, or NULL. */
char *state_read(const char *directory, const char *name, struct error *err);

/* The contents of session.json, or NULL. */
json_t *state_load(const char *directory, struct error *err);

/* Closes the sandbox `stale`, which is outdated or gone, and returns the allocated name of a new
 * one. Says so on stderr. If another process has done that already, returns the name of its one. */
char *state_renew(const char *directory, const char *stale, struct sbx_client *client,
                  struct sbx_error *error);

/* The allocated directory for a worktree of the session's workspace, made if it is missing. Its
 * sandbox is opened by the first state_renew. */
char *state_worktree(const char *directory, const char *worktree, struct error *err);

/* Closes the current sandboxes, if they still exist, and removes the directory. */
void state_end(const char *directory);
