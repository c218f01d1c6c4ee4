/* Programs that the test runs itself, unconfined, each in a session of its own. */
#pragma once

#include "tests/integration/harness/run.h"
#include "tests/integration/harness/system.h"

struct process_options {
    const char *const *argv; /* searched for in PATH */
    const char *const *env;  /* "NAME=value" sets, "NAME" unsets */
    const char *cwd;
    bool open_stdin;    /* keep stdin open for process_write; else it is /dev/null */
    const char *log;    /* append stdout and stderr to this file instead of collecting them */
    void (*hook)(void); /* runs in the child, just before exec */
};

struct process;

/* spawn(.argv = ARGS("cat"), .open_stdin = true) */
#define spawn(...) process_spawn((struct process_options){__VA_ARGS__})
struct process *process_spawn(struct process_options options);

pid_t process_pid(const struct process *process);
bool process_running(struct process *process);
void process_write(struct process *process, const char *text);

/* Waits until stdout or stderr contains `part`, and returns that stream so far. */
const char *process_await(struct process *process, const char *part);

/* Closes stdin, then waits for the exit and for end of file on both streams. A sanitizer's
 * report on the product's own code fails the test. */
struct run process_finish(struct process *process);

/* Runs a program to its end. */
#define program(...) process_finish(spawn(.argv = ARGS(__VA_ARGS__)))

/* Runs `bash -c command`, with sbxctl and sbxd on its PATH. */
struct run unconfined(const char *command);

/* For set-up: the same, but it must succeed. Returns its stdout. */
const char *sh(const char *command);

/* How many of this test's live processes, in a sandbox or not, have a command line that starts
 * with `prefix`. */
size_t survivors(const char *prefix);

/* One of them, or 0. */
pid_t find_process(const char *prefix);

/* Waits until there is exactly one, and returns its parent. */
pid_t supervisor_of(const char *command);

/* Whether `text` holds a sanitizer's report. */
bool sanitizer_reported(const char *text);

void processes_release(void);
