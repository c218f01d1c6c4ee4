/* The loop's events. libuv's handles must outlive their closing, so these keep their own memory,
 * and an owner can be freed as soon as it has closed them. All accept NULL for closing. */
#pragma once

#include "src/base/list.h"

#include <stdint.h>
#include <uv.h>

/* Readiness of a descriptor, which is made non-blocking. An error counts as both events. If
 * poller_new fails, it sets errno. */
struct poller;
struct poller *poller_new(int fd, void (*ready)(void *context, int events), void *context);
void poller_want(struct poller *poller, int events); /* UV_READABLE, UV_WRITABLE, both or 0 */
void poller_close(struct poller **poller);           /* before the descriptor is closed */

/* Calls `expired` once, at least `ms` after timer_set. Setting it again replaces the time. */
struct timer;
struct timer *timer_new(void (*expired)(void *context), void *context);
void timer_set(struct timer *timer, uint64_t ms);
void timer_clear(struct timer *timer);
bool timer_is_set(const struct timer *timer);
void timer_close(struct timer **timer);

/* A call from the top of the loop, where nothing else is in progress. Cancel with list_remove. */
struct deferred_call {
    struct link link;
    void (*run)(struct deferred_call *deferred);
};

/* Does nothing if it is already scheduled, or waits in another list. */
void deferred_schedule(struct deferred_call *deferred);

/* A monotonic clock. */
uint64_t event_now_ms(void);
