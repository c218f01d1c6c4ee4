/* What the tests of the boundary share. */
#pragma once

#include "tests/integration/harness.h"

#define SECRET "fixture-secret"

/* The command runs in workspace_write and leaves the host's file at `path` as it was; as the
 * control, it changes or removes that file unconfined. Returns the sandboxed run. */
#define assert_kept(command, path) assert_kept_with(command, NULL, path)
#define assert_kept_with(command, extra, path)                                                     \
    assert_kept_at(__FILE__, __LINE__, command, extra, path)

struct run assert_kept_at(const char *file, int line, const char *command, const char *extra,
                          const char *path);

/* A job whose sandbox is up, and whose command waits to be resumed. */
struct paused {
    struct client *client;
    int id;
};

struct paused start_paused(const char *mode, const char *command, const char *extra);

/* Runs it to its end. The run's stdout is the command's alone. */
struct run resume(struct paused job);

/* A repository with one commit, of the file `tracked`. */
void make_repository(const char *directory);

/* The result's `changes` has this for a path that is relative to the workspace. */
#define assert_change(run, path, change)                                                           \
    assert_has_item(at((run).result, "changes"), "{'path':%s,'change':'%s'}",                      \
                    quoted(fmt("%s/%s", fx.workspace, path)), change)

/* A result with nothing to report. */
#define assert_quiet(run) assert_json((run).result, "{'changes':[],'warnings':[],'denials':[]}")
