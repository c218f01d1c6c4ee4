/* The loop's events. libuv's handles must outlive their closing, so these keep their own memory,
 * and an owner can be freed as soon as it has closed them. All accept NULL for closing. */
#pragma once

#include "src/base/list.h"

#include <stdint.h>
#include <uv.h>

/* Readiness of a descriptor, which is made non-blocking. An error counts as both events. */
struct poller;
struct poller *poller_new(int fd, void (*ready)(void *context, int events), void *context);
void poller_want(struct poller *poller, int events); /* UV_READABLE, UV_WRITABLE, both or 0 */
void poller_close(struct poller **poller);           /* before the descriptor is closed */

/* Rings once. */
struct alarm;
struct alarm *alarm_new(void (*ring)(void *context), void *context);
void alarm_set(struct alarm *alarm, uint64_t ms);
void alarm_clear(struct alarm *alarm);
bool alarm_is_set(const struct alarm *alarm);
void alarm_close(struct alarm **alarm);

/* A call from the top of the loop, where nothing else is in progress. Cancel with list_remove. */
struct later {
    struct link link;
    void (*run)(struct later *later);
};

/* Does nothing to one that is already in a list. */
void later_schedule(struct later *later);

/* A monotonic clock. */
uint64_t event_now_ms(void);
