/* Jobs that wait for a slot. Groups take turns, and each group keeps its own order. */
#pragma once

#include "daemon/jobs/job.h"

#define QUEUE_BYTES_MAX (256 * MIB)

/* Counts a job against the limits on waiting. `asks` says that it waits for an approval. */
bool queue_charge(struct job *job, bool asks, struct error *err);

/* Queues a job that was charged. Its `on_slot` may be called before this returns. */
void queue_add(struct job *job);

/* Says that the job's sandbox is built, which lets its group build another. */
void queue_note_built(struct job *job);

/* Takes the job out of the queue or its slot, and out of the counts. May be repeated. */
void queue_release(struct job *job);

/* Looks for jobs to start, soon. */
void queue_wake(void);

size_t queue_length(void);
size_t queue_running(void);
