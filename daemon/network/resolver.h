/* Name look-ups for one sandbox, on threads of its own. A look-up cannot be interrupted, so a
 * shared pool would let a few dead names hold up every other sandbox, and the daemon's exit. */
#pragma once

#include "daemon/loop/waker.h"
#include "daemon/network/system.h"

#define RESOLVER_THREADS_EACH 4

struct resolver;
struct query;

/* NULL when resources ran out. */
struct resolver *resolver_new(void (*resolve)(const char *, struct answer *));

/* Release its look-ups first. Accepts NULL. */
void resolver_close(struct resolver *resolver);

/* NULL when memory or threads ran out. */
struct query *query_start(struct resolver *resolver, const char *name, struct waker waker);

/* NULL until the answer has come. */
const struct answer *query_answer(const struct query *query);

/* Frees or abandons it. Accepts NULL. */
void query_release(struct query *query);
