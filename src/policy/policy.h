/* The user's policy file, parsed. Pure: the caller reads the file. */
#pragma once

#include "src/policy/request.h"
#include "src/policy/undo-settings.h"

#define POLICY_FILE_MAX (1 * MIB)

/* The daemon's own limits, which the policy can change. */
struct policy_daemon {
    uint64_t max_connections;     /* 512 */
    uint64_t max_jobs;            /* 512 running at once */
    uint64_t max_queue;           /* 4096 waiting for a slot or an approval */
    uint64_t max_sandboxes;       /* 64 open */
    uint64_t pool_size;           /* 8 waiting sandboxes; 0 switches the pool off */
    uint64_t pool_idle_ms;        /* 60 s */
    uint64_t kill_grace_ms;       /* 2 s from SIGTERM to SIGKILL */
    uint64_t setup_timeout_ms;    /* 10 s */
    uint64_t approval_timeout_ms; /* 5 min */
    uint64_t audit_file_size;     /* 16 MiB before rotation */
    uint64_t audit_files;         /* 5 rotated files kept */
    uint64_t kept_job_size;       /* 256 MiB of output on disk for each job */
    uint64_t kept_total_size;     /* 4 GiB for all */
    uint64_t kept_for_ms;         /* 7 days from a job's end */
};

struct policy;

/* Parses a policy file's text, or gives the defaults when `text` is NULL. `home` expands "~".
 * An error's text starts with "NAME:LINE: ". */
struct policy *policy_parse(const char *text, size_t length, const char *name, const char *home,
                            struct error *err);

const struct policy_daemon *policy_daemon(const struct policy *policy);
const struct undo_settings *policy_undo(const struct policy *policy);

/* The policy's upstream proxy, in the form that `upstream` in struct proxy_options takes. */
const char *policy_upstream(const struct policy *policy);

void policy_free(struct policy *policy);
