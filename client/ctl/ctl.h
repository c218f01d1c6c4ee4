/* Helpers that all verbs share: calling the daemon, and printing results and errors. */
#pragma once

#include "client/ctl/args.h"
#include "client/sbx.h"
#include "src/base/json.h"

enum { EXIT_REFUSED = 125 }; /* sbx refused or failed, bad usage included */

extern const struct flag ctl_socket_flags[]; /* --socket, --no-autostart */
extern const struct flag ctl_json_flags[];   /* --json */

#define AUTO_CLIENT CLEANUP(ctl_disconnect)

static inline void ctl_disconnect(struct sbx_client **client)
{
    sbx_close(*client);
}

/* Connects as --socket and --no-autostart say. With `autostart`, starts a daemon if none is
 * running. */
struct sbx_client *ctl_connect(const struct args *args, bool autostart, struct sbx_error *error);

/* sbx_send and sbx_call with JSON values. `params` is borrowed, and may be NULL. */
int64_t ctl_send(struct sbx_client *client, const char *method, const json_t *params,
                 struct sbx_error *error);
json_t *ctl_call(struct sbx_client *client, const char *method, const json_t *params,
                 struct sbx_error *error);

/* Connects, makes one call, and prints the result: as JSON with --json, else through `show`.
 * Returns the exit status. */
int ctl_query(const struct args *args, bool autostart, const char *method, const json_t *params,
              void (*show)(struct buf *out, const json_t *result));

/* Prints a result in the same way. */
int ctl_present(const struct args *args, const json_t *result,
                void (*show)(struct buf *out, const json_t *result));

/* Calls `method` for each operand, given as `key` beside `params`, and goes on after a failure.
 * Prints the results only with --json. Returns the exit status. */
int ctl_call_each(const struct args *args, const char *method, const char *key, json_t *params);

/* Calls `method` without starting a daemon. NULL if none answers within a second. */
json_t *ctl_peek(const char *socket, const char *method, const json_t *params);

/* Writes "sbxctl: …" and a newline to stderr, with control characters escaped. */
void ctl_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* These report a failure on stderr, with --json on stdout too, and return EXIT_REFUSED. */
int ctl_fail(const struct args *args, const struct sbx_error *error);
int ctl_refuse(const struct args *args, const struct error *err);
int ctl_usage(const struct args *args, const char *format, ...) PRINTF_LIKE(2, 3);

/* These write to stdout and return the exit status. JSON takes one line. */
int ctl_print(const struct buf *text);
int ctl_print_json(const json_t *value);

/* A string member, or "". */
const char *ctl_text(const json_t *object, const char *key);
