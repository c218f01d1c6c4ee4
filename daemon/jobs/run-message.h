/* The message that has sbx-init run a command: its argv, its environment and its rlimits. */
#pragma once

#include "daemon/jobs/job-policy.h"

/* What a command's environment must say about its sandbox. */
struct sandbox_env {
    const struct facts *facts;
    enum confinement confinement;
    const char *temp_dir; /* Seatbelt's */
    uint16_t proxy_port;
    const char *credential; /* or NULL */
    struct tool_paths tool_paths;
    const char *ca_bundle; /* its directory; NULL without one, and in a plan */
};

/* Appends the command's whole environment, as NAME=VALUE. */
bool run_message_environment(const struct request *request, const struct job_policy *policy,
                             const struct sandbox_env *sandbox_env, struct strv *env,
                             struct error *err);

/* Appends the files that the command's CA variables would name without a bundle. */
void run_message_list_ca_files(const struct job_policy *policy, struct strv *files);

/* Appends the payload of CONTROL_RUN. Warns in `use` of what the command cannot inherit. */
bool run_message_write(const struct request *request, const struct job_policy *policy,
                       struct sandbox_use *use, const struct limit_plan *limits, struct buf *out,
                       struct error *err);
