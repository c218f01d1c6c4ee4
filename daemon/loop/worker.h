/* Threads for whatever can block. The pool grows when all are busy, so one hung file system holds
 * up only its own work. No thread ever exits: a sandbox dies with the thread that spawned it. */
#pragma once

#include "src/base/list.h"

#include <assert.h>

#define WORKERS_MAX 32
#define WORKERS_BACKGROUND_MAX 4

struct work {
    struct link link;
    void (*run)(struct work *work);  /* on a worker */
    void (*done)(struct work *work); /* then on the loop */
    bool background;                 /* no command waits for it, so it takes only a few threads */
};

bool worker_start(void);
void worker_submit(struct work *work);

/* Whether everything that was submitted is done. */
bool worker_idle(void);

bool worker_is_current_thread(void);

/* The loop owns all state. A worker touches only what its `work` was given, until `done`. */
#define ASSERT_ON_LOOP() assert(!worker_is_current_thread())
#define ASSERT_ON_WORKER() assert(worker_is_current_thread())
