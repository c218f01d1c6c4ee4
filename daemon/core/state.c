/* The counters, the request to stop, and returning memory when the daemon is idle. */
#include "daemon/core/state.h"

#include "daemon/loop/event.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#define TRIM_DELAY_MS 1000

struct counters counters;

static struct timer *trim_timer;
static void (*on_stop)(void);
static bool stopping;

static void trim(void *unused)
{
    (void)unused;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

bool daemon_state_start(void (*stop)(void))
{
    on_stop = stop;
    counters.started_at = event_now_ms();
    return (trim_timer = timer_new(trim, NULL)) != NULL;
}

void daemon_stop(void)
{
    if (stopping)
        return;
    stopping = true;
    on_stop();
}

bool daemon_is_stopping(void)
{
    return stopping;
}

bool daemon_check_running(struct error *err)
{
    if (!stopping)
        return true;
    error_format(err, ERROR_EXECUTION, "the daemon is stopping, so nothing ran; connect again");
    err->stopping = true;
    return false;
}

void memory_trim_soon(void)
{
    timer_set(trim_timer, TRIM_DELAY_MS);
}
