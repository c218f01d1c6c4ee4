/* A job as JSON: for results, listings and the audit log. */
#pragma once

#include "daemon/jobs/job.h"

/* `job`, `mode` and `workspace`. */
json_t *describe_basics(const struct job *job);
json_t *describe_command(const struct request *request);
json_t *describe_grants(const struct job *job);

json_t *describe_listing(const struct job *job);
json_t *describe_finished(const struct job *job); /* its listing, once it has ended */
json_t *describe_result(const struct job *job);

/* The fields of the audit log's events of these names. */
json_t *describe_start(const struct job *job);
json_t *describe_refused(const struct job *job);
json_t *describe_end(const struct job *job);
