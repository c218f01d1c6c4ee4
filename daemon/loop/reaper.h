/* Waits for the daemon's children, and on Linux kills what a dead supervisor left behind. */
#pragma once

#include "src/base/list.h"

#include <sys/types.h>

struct child {
    struct link link;
    pid_t pid;
    int status;
    bool reaped;
    void (*exited)(struct child *child); /* once its orphans are gone too */
};

/* Without `adopts`, orphans are left to the system, as they are outside Linux. */
bool reaper_start(bool adopts);

/* A child is reaped only from here on, so until then its pid is safe to signal. */
void reaper_await(struct child *child);

/* Stops waiting. It is still reaped if it ever ends. */
void reaper_forget(struct child *child);
