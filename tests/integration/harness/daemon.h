/* The real sbxd, on the fixture's socket. When the test ends it is stopped, and the test fails
 * unless it exits with 0 and no sanitizer reported. */
#pragma once

#include "tests/integration/harness/process.h"

struct daemon_options {
    const char *policy;      /* loose JSON, written to fx.policy first */
    const char *const *args; /* more flags */
    const char *const *env;  /* "NAME=value" sets, "NAME" unsets */
    void (*hook)(void);      /* runs in the child, just before exec */
    const char *program;     /* in place of fx.sbxd */
    const char *bwrap;       /* in place of $SBX_TEST_BWRAP */
    char none;               /* lets the macro take no arguments */
};

/* Returns once it serves: daemon_start(.policy = "{'version':1}", .args = ARGS("--log", "x")).
 * The helpers that need a daemon start a default one, unless the test has started its own. */
#define daemon_start(...) daemon_start_with((struct daemon_options){.none = 0, __VA_ARGS__})
void daemon_start_with(struct daemon_options options);
void daemon_ensure(void);

/* A policy that has only these members of `daemon`: daemon_start_tuned("'max_jobs':1"). */
const char *tuned_policy(const char *settings);
#define daemon_start_tuned(settings) daemon_start(.policy = tuned_policy(settings))

pid_t daemon_pid(void);

/* Sends `signal`, unless it is 0, and waits for the exit. */
struct run daemon_end(int signal);

/* SIGTERM, and the checks above. Another daemon can be started afterwards. */
void daemon_stop(void);

/* Replaces fx.policy with loose JSON. */
void write_policy(const char *policy);

/* The same, then SIGHUP, and waits until the new policy is in force. */
void daemon_reload(const char *policy);

/* Also stops a daemon that sbxctl started on the fixture's socket. */
void daemon_release(void);
