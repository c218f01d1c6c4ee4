/* libsbx: a client for sbxd, the daemon that runs commands in a sandbox.
 *
 * The library has no global state and no threads, installs no signal handler and never raises
 * SIGPIPE. Any thread may use a client, one at a time. Params and results are JSON text, as the
 * protocol describes them. Every `error` may be NULL, and is written only on failure. */
#ifndef SBX_H
#define SBX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SBX_API __attribute__((visibility("default")))

struct sbx_client;

struct sbx_error {
    /* The daemon's `data.code`, such as "POLICY_DENIED", or one of the library's own:
     * "NOT_RUNNING" (nothing listens) and "CONNECTION_ERROR". */
    char code[32];
    char message[2016]; /* the cause and the remedy */
};

enum sbx_event_kind {
    SBX_EVENT_RESULT,   /* the request's answer, and its last event */
    SBX_EVENT_ERROR,    /* likewise, for a request that failed */
    SBX_EVENT_APPROVAL, /* the command waits for `approve` */
    SBX_EVENT_STARTED,
    SBX_EVENT_STDOUT,
    SBX_EVENT_STDERR,
    SBX_EVENT_INPUT, /* with "stdin":"on_demand", the command waits to read */
    SBX_EVENT_OTHER, /* a notification that this version does not know */
};

/* Owned by the client, and valid until the next sbx_next, sbx_call or sbx_close. Later versions
 * may add fields at the end. */
struct sbx_event {
    enum sbx_event_kind kind;
    int64_t id;       /* of the request */
    const char *job;  /* the job's name where the message has one, else NULL */
    const char *json; /* the result, error or params; NULL for STDOUT and STDERR */
    const char *data; /* STDOUT and STDERR: the exact bytes */
    size_t length;
    /* STARTED with "pipes":true: the command's stdout and stderr and, with "stdin":"pipe", the
     * write end of its stdin. The caller must close them. Otherwise -1. */
    int pipes[3];
    /* The RESULT of an exec, as a shell would give it: the exit code, 128+N for signal N, 124
     * after a timeout. Never 0 for a cancelled command. Otherwise -1. */
    int exit_status;
    const struct sbx_error *error; /* ERROR; otherwise NULL */
};

/* For sbx_connect: start sbxd when none is listening. This forks, and reaps its own child. The
 * connection is returned once the daemon has answered on it, so a dying one is replaced too. */
#define SBX_AUTOSTART 1U

SBX_API const char *sbx_version(void);

/* Connects to `path`, or to the usual socket when it is NULL. A listener that belongs to another
 * user is refused before anything is sent. */
SBX_API struct sbx_client *sbx_connect(const char *path, unsigned flags, struct sbx_error *error);

/* Cancels the connection's jobs and frees it. Accepts NULL. */
SBX_API void sbx_close(struct sbx_client *client);

/* Sends a request and returns its id (1 or more), or -1. `params` may be NULL. This never blocks:
 * sbx_next sends what the socket did not take. At most 64 MiB may be unsent. */
SBX_API int64_t sbx_send(struct sbx_client *client, const char *method, const char *params,
                         struct sbx_error *error);

/* sbx_send of `exec`. `argv` ends with NULL. `options` is a JSON object with further params.
 * Each of the four may be NULL, to leave it out. */
SBX_API int64_t sbx_exec(struct sbx_client *client, const char *mode, const char *cwd,
                         const char *const *argv, const char *options, struct sbx_error *error);

/* sbx_send of `write`: up to 4 MiB for the stdin of request `exec`, then end of file if `last`.
 * The result arrives once the command has taken it. */
SBX_API int64_t sbx_write(struct sbx_client *client, int64_t exec, const void *data, size_t length,
                          bool last, struct sbx_error *error);

/* sbx_send of `cancel`, for request `exec`. */
SBX_API int64_t sbx_cancel(struct sbx_client *client, int64_t exec, struct sbx_error *error);

/* Waits up to `timeout_ms` (-1 for ever, 0 not at all) for an event. Returns 1 with `*event`
 * set; 0 when the time ran out or a signal arrived; -1 when the connection is lost. */
SBX_API int sbx_next(struct sbx_client *client, int timeout_ms, const struct sbx_event **event,
                     struct sbx_error *error);

/* Sends a request and waits for its result, which the caller must free(). NULL on failure.
 * Notifications are dropped, so it refuses while another request is unanswered. */
SBX_API char *sbx_call(struct sbx_client *client, const char *method, const char *params,
                       struct sbx_error *error);

/* For an event loop: call sbx_next with a timeout of 0 until it returns 0, then wait for sbx_fd
 * to be readable, or also writable while sbx_unsent is not 0. */
SBX_API int sbx_fd(const struct sbx_client *client);
SBX_API size_t sbx_unsent(const struct sbx_client *client);

/* Sends what the socket will take and returns sbx_unsent. For a caller that has stopped calling
 * sbx_next to hold the output back. */
SBX_API size_t sbx_flush(struct sbx_client *client);

#ifdef __cplusplus
}
#endif

#endif
