/* The proxy's parts are stepped: their owner asks each to get as far as it can, and is woken
 * when asking again might get further. */
#pragma once

struct waker {
    void (*wake)(void *context);
    void *context;
};

enum progress { PROGRESS_WAITING, PROGRESS_DONE, PROGRESS_FAILED };

static inline void waker_wake(struct waker waker)
{
    waker.wake(waker.context);
}
