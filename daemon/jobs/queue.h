/* Jobs that wait for a slot. Connections take turns, and each keeps its own order. */
#pragma once

#include "daemon/jobs/job.h"

#define QUEUE_BYTES_MAX (256 * MIB)

/* Counts a job against the limits on waiting. `asks` says that it waits for an approval. */
bool queue_charge(struct job *job, bool asks, struct error *err);

/* May start it at once. */
void queue_add(struct job *job);

/* Says that the job's sandbox is built, which lets its connection build another. */
void queue_note_built(struct job *job);

/* Takes the job out, and refunds whatever it holds. */
void queue_release(struct job *job);

/* Looks for jobs to start, soon. */
void queue_wake(void);

size_t queue_length(void);
size_t queue_running(void);
