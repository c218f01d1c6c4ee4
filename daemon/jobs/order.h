/* What sbx-init is told to run: the argv, the environment and the rlimits. */
#pragma once

#include "daemon/jobs/terms.h"

/* The sandbox's own places, which go into the environment. */
struct surroundings {
    const struct facts *facts;
    enum confinement confinement;
    const char *temp_dir; /* Seatbelt's */
    uint16_t proxy_port;
    const char *credential; /* or NULL */
};

bool order_environment(const struct request *request, const struct terms *terms,
                       const struct surroundings *surroundings, struct strv *env,
                       struct error *err);

/* Appends the payload of CONTROL_RUN. */
bool order_write(const struct request *request, const struct terms *terms,
                 const struct visit *visit, const struct limit_plan *limits, struct buf *out,
                 struct error *err);
