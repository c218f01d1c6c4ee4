/* How a command ended, whether the daemon ran it or the test did. */
#pragma once

#include "tests/integration/harness/value.h"

struct run {
    const char *command;   /* for messages */
    int exit_code, signal; /* -1 and 0 when they do not apply */
    const char *out, *err; /* NUL-terminated, and may hold NULs */
    size_t out_length, err_length;
    json_t *result, *error; /* from the daemon, which gives one of the two */
};

const char *describe(struct run run);

/* It exited with `code`. */
#define assert_exit(run, code) assert_exit_at(__FILE__, __LINE__, run, code, NULL)
#define assert_ok(run) assert_exit(run, 0)

/* It exited with 0, and its stdout is exactly `text`. */
#define assert_prints(run, text) assert_exit_at(__FILE__, __LINE__, run, 0, text)

/* Its stdout is exactly these bytes, however it ended. */
#define assert_bytes(run, data, length) assert_bytes_at(__FILE__, __LINE__, run, data, length)

/* The daemon refused it with this `data.code`, and a message that contains `part`. */
#define assert_refused(run, code, part) assert_refused_at(__FILE__, __LINE__, run, code, part)

/* The same of any JSON-RPC response. */
#define assert_error(response, code, part) assert_refused(run_from_response(response), code, part)

void assert_exit_at(const char *file, int line, struct run run, int code, const char *text);
void assert_bytes_at(const char *file, int line, struct run run, const char *data, size_t length);
void assert_refused_at(const char *file, int line, struct run run, const char *code,
                       const char *part);

/* The outcome in a response, without streamed output. */
struct run run_from_response(const json_t *response);

/* Appends the bytes of a wire string. `encoding` is its encoding member, or NULL. */
void run_decode(struct buf *out, const json_t *data, const json_t *encoding);
