/* What the benchmark and the soak share: a daemon of their own, connections to it, processes
 * and a clock. They run in the directory that `run` prepares. Any failure ends the program. */
#pragma once

#include "proto/output.h"
#include "src/base/json.h"

#include <stdnoreturn.h>
#include <sys/types.h>

#define GIB (1024 * MIB)
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

struct fixture {
    bool quick;
    char *root, *self, *sbxctl, *socket;
    char *workspace; /* a git repository with the usual carve-outs */
    pid_t daemon;
};
extern struct fixture fixture;

struct part {
    const char *name;
    void (*run)(void);
};

/* Takes `[--quick] [NAME...]` and runs those parts, or all, each with a fresh daemon. */
void fixture_run(int argc, char **argv, const struct part *parts, size_t count);

/* Ends the daemon with SIGKILL, and starts another. */
void fixture_kill_daemon(void);

noreturn void fixture_fail(const char *format, ...) PRINTF_LIKE(1, 2);
char *fixture_format(const char *format, ...) PRINTF_LIKE(1, 2);
size_t fixture_scale(size_t full, size_t quick);

double clock_ms(void);
void clock_pause(unsigned ms);

/* Starts `argv` in `cwd`, with `out` as its stdout unless that is -1. */
pid_t process_start(const char *const *argv, const char *cwd, int out);

/* As fork, but the child dies with its parent. */
pid_t process_fork(void);

/* Waits, and fails unless it exited with 0. */
void process_finish(pid_t pid, const char *name);

/* Runs `argv` in `cwd` to its end, and drops its stdout. */
void process_run(const char *const *argv, const char *cwd);

/* A number from /proc/PID/status, such as "VmRSS" (in KiB); -1 when there is none. */
long process_figure(pid_t pid, const char *name);

struct session {
    int fd;
    struct frame_reader reader;
};

/* One frame: `output` is set for an output notification, `message` for anything else. */
struct event {
    long long id;
    json_t *message;
    enum stream stream;
    struct buf output;
};

void session_open(struct session *session);
void session_close(struct session *session);

/* Owns `params`. An `id` of 0 sends a notification. */
void session_send(struct session *session, long long id, const char *method, json_t *params);

/* Waits for the next frame, reusing `event`, which starts zeroed. */
void session_next(struct session *session, struct event *event);
void event_free(struct event *event);

/* The result in a response, or NULL for a notification. Fails on an error response. */
json_t *event_result(const struct event *event);

/* Sends a request and returns its result, passing over notifications. Owns `params`. */
json_t *session_call(struct session *session, const char *method, json_t *params);

/* The params of a workspace_write `exec`. Owns `command`. */
json_t *exec_params(const char *cwd, json_t *command);

/* Fails unless the result is an exit with 0. */
void exec_check(const json_t *result);

/* Whether the result has a warning with this code. */
bool exec_warns(const json_t *result, const char *code);

/* Prints a line of the table that fixture_run begins. `target` may be NULL. */
void report_target(const char *measure, const char *result, const char *target, bool met);
