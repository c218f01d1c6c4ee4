/* The relay: the program that Codex sends every process and file call to, in its exec-server
 * protocol (JSON-RPC without the `jsonrpc` member, one message a line, on stdio). The relay is not
 * confined, so it opens no path and starts no program itself. Everything becomes a job in the
 * session's open sandbox. */
#pragma once

#include "client/ctl/args.h"
#include "client/sbx.h"
#include "proto/output.h"
#include "src/base/json.h"
#include "src/base/list.h"

#define CODEX_FRAME_MAX (64 * MIB) /* one message, which may hold a whole file in base64 */

enum { CODEX_INVALID_REQUEST = -32600, CODEX_UNKNOWN_METHOD = -32601, CODEX_FAILED = -32603 };

struct codex_relay {
    struct sbx_client *client; /* NULL until the next job, if the daemon is lost */
    const struct args *args;   /* the session's flags */
    const char *directory;     /* the session's */
    const json_t *session;     /* its session.json */
    json_t *base;              /* the `exec` params that every job starts from */
    const char *program;       /* Codex, which serves the file calls inside the sandbox */
    struct link jobs;
    struct link processes;
    size_t process_count;
    struct codex_files *files; /* NULL while no file server runs */
    struct buf patch_notes;    /* why the latest change to a file was refused */
    bool broken;               /* an answer was lost, so the relay must end */
};

/* codex-relay.c */

/* These take ownership of `message` and `result`. */
void codex_send(struct codex_relay *relay, json_t *message);
void codex_answer(struct codex_relay *relay, const json_t *id, json_t *result);
void codex_refuse(struct codex_relay *relay, const json_t *id, int code, const char *message);

/* codex-job.c: one `exec`, and the `diagnose` that may follow it. */

struct codex_job {
    /* Set by the owner. `ended` gets a shell's exit status and lines for the model, and may free
     * the job. */
    void (*output)(struct codex_job *job, enum stream stream, const char *data, size_t length);
    void (*ended)(struct codex_job *job, int status, const struct buf *notes);
    /* Optional. The job was sent again, to a new sandbox, and its input so far is lost. */
    void (*restarted)(struct codex_job *job);

    struct codex_relay *relay;
    struct link link;
    int64_t exec;       /* the id of its `exec`, and then of its `diagnose` */
    int64_t last_write; /* the id of its latest `write` */
    json_t *params, *result;
    int status;
    bool was_restarted;
    bool has_failed;           /* set by the owner: diagnose it as a failure, however it ends */
    struct capture streams[2]; /* what the diagnosis reads; the owner fills them */
};

/* `params` are applied over the session's, and so is their `env`. */
bool codex_job_start(struct codex_relay *relay, struct codex_job *job, json_t *params,
                     struct sbx_error *error);
bool codex_job_write(struct codex_job *job, const char *data, size_t length, bool last);
void codex_job_signal(struct codex_job *job, const char *name);
void codex_job_cancel(struct codex_job *job);
void codex_job_dispatch(struct codex_relay *relay, const struct sbx_event *event);
void codex_job_fail(struct codex_job *job, const char *message);

/* codex-process.c: the `process/` calls. */

void codex_process_call(struct codex_relay *relay, const json_t *request);

/* Answers the reads that are due. Returns the time until the next, or -1. */
int codex_process_advance(struct codex_relay *relay);
void codex_process_free_all(struct codex_relay *relay);

/* codex-files.c: the `fs/` calls. */

/* False if the call must wait, because the server is busy or ending. */
bool codex_files_call(struct codex_relay *relay, const json_t *request);

/* Ends the server before a command starts, so that no checkpoint holds the changes of both. False
 * until it has ended. */
bool codex_files_settle(struct codex_relay *relay);

/* Ends an idle server. Returns the time until that is due, or -1. */
int codex_files_advance(struct codex_relay *relay);

/* The path in a `file://` URI, or NULL if it is none. */
char *codex_uri_path(const char *uri);
