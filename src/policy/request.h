/* What a client asked for, checked for form but not yet against the policy. */
#pragma once

#include "src/net/network.h"
#include "src/policy/caller.h"

#define REQUEST_COMMAND_MAX (1 * MIB)
#define REQUEST_PATHS_MAX 256
#define REQUEST_PROFILES_MAX 32
#define REQUEST_PRIVATE_NAME_MAX 32
#define REQUEST_ENV_MAX 2048             /* variables */
#define REQUEST_ENV_SIZE_MAX (1 * MIB)   /* all of them */
#define REQUEST_VARIABLE_MAX (128 * KIB) /* one "NAME=value" with its NUL, as Linux has it */
#define REQUEST_DEFAULT_TIMEOUT_MS 120000
#define REQUEST_DEFAULT_IDLE_MS 1800000
#define REQUEST_DEFAULT_MAX_OUTPUT (1 * MIB)
#define REQUEST_MAX_OUTPUT_MAX (16 * MIB)

enum mode { MODE_READ_ONLY, MODE_WORKSPACE_WRITE, MODE_DANGER_FULL_ACCESS, MODE_COUNT };
enum approval_gate { APPROVAL_NEVER, APPROVAL_UNSAFE };
enum stdin_mode { STDIN_CLOSED, STDIN_OPEN, STDIN_ON_DEMAND, STDIN_PIPE };
enum platform { PLATFORM_HOST, PLATFORM_LINUX, PLATFORM_DARWIN, PLATFORM_OTHER };

/* 0 means no limit. */
struct limits {
    uint64_t memory, processes, cpu_time_ms, file_size;
};

struct terminal_size {
    uint16_t rows, cols;
};

struct request {
    enum mode mode;
    bool has_mode;   /* false only with `sandbox` */
    char *cwd;       /* absolute and tidy; NULL only with `sandbox` */
    char *workspace; /* absolute and tidy, or NULL */
    char *sandbox;   /* an open sandbox's id, or NULL */

    char *script;     /* for `bash -c`, or NULL */
    struct strv argv; /* used when `script` is NULL; empty for sandbox.open */
    struct strv env;  /* "NAME=value" sets, "NAME" unsets */
    uint64_t timeout_ms;
    enum stdin_mode stdin_mode; /* STDIN_OPEN by default with a terminal */
    struct terminal_size tty;   /* rows is 0 for no terminal */
    bool stream;
    bool pipes;
    bool merge_stderr;
    bool detach, keep_output; /* the first implies the second */
    size_t max_output;

    struct caller process;
    struct limits limits;
    struct strv allow_write, deny_read; /* as given: absolute, "~/…" or workspace-relative */
    struct strv allow_read;             /* likewise */
    char *private_dir;                  /* a name that is safe in a path, or NULL */
    struct strv profiles;
    struct network network;
    bool has_network;
    json_t *secrets; /* as in bindings.h */
    enum approval_gate approval;
    bool explain;
    bool no_undo, undo_on_failure;

    enum platform platform; /* plan only */
    bool detached;          /* sandbox.open only */
    uint64_t idle_ms;       /* sandbox.open only */
};

const char *mode_name(enum mode mode);
const char *approval_gate_name(enum approval_gate gate);

/* Adds `ports` once. Fails when the host's port is taken by another, or there is no room. */
bool request_add_publication(struct network *network, struct publication ports, struct error *err);

void request_free(struct request *request);
