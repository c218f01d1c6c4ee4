/* The monotonic clock, for deadlines. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t clock_now_ms(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The time left, as a timeout for poll(). */
static inline int clock_until(int64_t deadline_ms)
{
    const int64_t left = deadline_ms - clock_now_ms();
    return left > 0 ? (int)left : 0;
}
