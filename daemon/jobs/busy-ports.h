/* A host port can be published once, so a job goes without a remembered one that is taken. */
#pragma once

#include "daemon/jobs/job.h"

/* For a job that is about to build its own sandbox. Adds a warning for each port that it drops. */
void busy_ports_drop(struct job *job);
