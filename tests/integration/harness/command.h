/* Commands run through the daemon, which starts when first needed. */
#pragma once

#include "tests/integration/harness/client.h"
#include "tests/integration/harness/daemon.h"

#define READ_ONLY "read_only"
#define WORKSPACE_WRITE "workspace_write"
#define FULL_ACCESS "danger_full_access"

/* A command that needs no git configuration. */
#define EMPTY_COMMIT "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a"

/* For TEST_EACH. */
extern const char *const all_modes[3];
extern const char *const sandboxed_modes[2];

/* For TEST_LOOP: the three modes, then the supervision that macOS gets, which knows only process
 * groups. Starts the daemon as daemon_start_tuned does, and returns the mode to use. */
#define SUPERVISIONS 4
const char *start_supervision(int index, const char *settings);

/* exec's params for `command` in the workspace. `extra` is a loose JSON object laid over them,
 * or NULL. A NULL `mode` leaves out mode and cwd, as for a command in an open sandbox; a NULL
 * `command` leaves that out, as for sandbox.open. */
json_t *exec_params(const char *mode, const char *command, const char *extra);

/* Runs a command to its end, on a connection of its own. */
struct run run(const char *mode, const char *command);
struct run run_with(const char *mode, const char *command, const char *extra);
struct run run_params(const json_t *params);

/* Sends an exec, and returns its id without waiting. */
int client_exec(struct client *client, const char *mode, const char *command, const char *extra);

/* The same, but waits until the command has printed "ready". */
int client_exec_ready(struct client *client, const char *mode, const char *command,
                      const char *extra);

/* Calls a method such as "cancel" on the exec `id`, and returns the response. `extra` is a loose
 * JSON object, or NULL. */
json_t *client_act(struct client *client, const char *method, int id, const char *extra);

/* Writes `text` to the stdin of `id`, which must take all of it. */
void client_type(struct client *client, int id, const char *text);

/* Opens a sandbox on the workspace, and returns its id. */
const char *client_sandbox(struct client *client, const char *mode, const char *extra);

/* Runs a command to its end in an open sandbox. */
struct run client_run_in(struct client *client, const char *sandbox, const char *command);

/* One call on a connection of its own. It must succeed; returns the result. */
json_t *daemon_call(const char *method, const json_t *params);
json_t *daemon_status(void);
int64_t daemon_counter(const char *name);

/* The kernel's Landlock ABI, or 0 without Landlock. */
int64_t landlock_abi(void);

/* Runs sbxctl against the fixture's daemon. program(fx.sbxctl, ...) starts no daemon first. */
#define sbxctl(...) (daemon_ensure(), program(fx.sbxctl, __VA_ARGS__))

/* The command runs in the sandbox and fails; then, as the control, it succeeds unconfined.
 * Returns the sandboxed run. */
#define assert_denied(mode, command) assert_denied_with(mode, command, NULL)
#define assert_denied_with(mode, command, extra)                                                   \
    assert_denied_at(__FILE__, __LINE__, mode, command, extra)

/* The command does not print `secret` in the sandbox; as the control, it does unconfined. */
#define assert_hidden(mode, command, secret) assert_hidden_with(mode, command, NULL, secret)
#define assert_hidden_with(mode, command, extra, secret)                                           \
    assert_hidden_at(__FILE__, __LINE__, mode, command, extra, secret)

struct run assert_denied_at(const char *file, int line, const char *mode, const char *command,
                            const char *extra);
struct run assert_hidden_at(const char *file, int line, const char *mode, const char *command,
                            const char *extra, const char *secret);

/* exec's params for another workspace, as `extra`. */
const char *in_directory(const char *path);
