/* Computation that is too long for the loop, such as parsing a large frame. One task runs at a
 * time, in order, which bounds their working memory and leaves processors for commands. */
#pragma once

#include "src/base/list.h"

#include <jansson.h>

struct offload {
    struct link link;
    void (*run)(struct offload *task);  /* on a worker; it must not block */
    void (*done)(struct offload *task); /* then on the loop */
};

void offload_submit(struct offload *task);

/* json_decref, off the loop if `weight` (from rpc_weigh) makes that worth a task. */
void offload_release(json_t *value, size_t weight);
