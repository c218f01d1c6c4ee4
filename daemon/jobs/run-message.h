/* What sbx-init is told to run: the argv, the environment and the rlimits. */
#pragma once

#include "daemon/jobs/job-policy.h"

/* The sandbox's own places, which go into the environment. */
struct sandbox_env {
    const struct facts *facts;
    enum confinement confinement;
    const char *temp_dir; /* Seatbelt's */
    uint16_t proxy_port;
    const char *credential; /* or NULL */
};

bool run_message_environment(const struct request *request, const struct job_policy *policy,
                             const struct sandbox_env *sandbox_env, struct strv *env,
                             struct error *err);

/* Appends the payload of CONTROL_RUN. */
bool run_message_write(const struct request *request, const struct job_policy *policy,
                       const struct sandbox_use *use, const struct limit_plan *limits,
                       struct buf *out, struct error *err);
