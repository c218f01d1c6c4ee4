/* Pollers, timers and deferred calls on the default libuv loop. */
#include "daemon/loop/event.h"

#include <errno.h>

struct poller {
    uv_poll_t handle;
    void (*ready)(void *context, int events);
    int events;
};

struct timer {
    uv_timer_t handle;
    void (*expired)(void *context);
};

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void on_ready(uv_poll_t *handle, int status, int events)
{
    struct poller *poller = CONTAINER_OF(handle, struct poller, handle);
    /* libuv stops polling after an error. */
    if (status < 0) {
        events = UV_READABLE | UV_WRITABLE;
        poller->events = 0;
    }
    poller->ready(handle->data, events);
}

struct poller *poller_new(int fd, void (*ready)(void *context, int events), void *context)
{
    struct poller *poller = calloc(1, sizeof(*poller));
    const int status = poller ? uv_poll_init(uv_default_loop(), &poller->handle, fd) : UV_ENOMEM;
    if (!poller || status != 0) {
        free(poller);
        errno = -status;
        return NULL;
    }
    poller->handle.data = context;
    poller->ready = ready;
    return poller;
}

void poller_want(struct poller *poller, int events)
{
    if (events == poller->events)
        return;
    poller->events = events;
    uv_poll_start(&poller->handle, events, on_ready);
}

void poller_close(struct poller **poller)
{
    if (*poller)
        uv_close((uv_handle_t *)&(*poller)->handle, free_handle);
    *poller = NULL;
}

static void on_expired(uv_timer_t *handle)
{
    CONTAINER_OF(handle, struct timer, handle)->expired(handle->data);
}

struct timer *timer_new(void (*expired)(void *context), void *context)
{
    struct timer *timer = calloc(1, sizeof(*timer));
    if (!timer)
        return NULL;
    uv_timer_init(uv_default_loop(), &timer->handle);
    timer->handle.data = context;
    timer->expired = expired;
    return timer;
}

void timer_set(struct timer *timer, uint64_t ms)
{
    uv_update_time(uv_default_loop());
    /* The loop's clock rounds down, and a timer must never be early. */
    uv_timer_start(&timer->handle, on_expired, ms + (ms < UINT64_MAX), 0);
}

void timer_clear(struct timer *timer)
{
    uv_timer_stop(&timer->handle);
}

bool timer_is_set(const struct timer *timer)
{
    return uv_is_active((const uv_handle_t *)&timer->handle);
}

void timer_close(struct timer **timer)
{
    if (*timer)
        uv_close((uv_handle_t *)&(*timer)->handle, free_handle);
    *timer = NULL;
}

static struct link scheduled;

/* What is scheduled meanwhile waits for the next round, so descriptors get their turn. */
static void run_scheduled(uv_idle_t *idle)
{
    struct deferred_call end = {0};
    list_append(&scheduled, &end.link);
    for (struct link *link; (link = list_pop(&scheduled)) != &end.link;) {
        struct deferred_call *deferred = CONTAINER_OF(link, struct deferred_call, link);
        deferred->run(deferred);
    }
    if (list_empty(&scheduled))
        uv_idle_stop(idle);
}

void deferred_schedule(struct deferred_call *deferred)
{
    static uv_idle_t idle;
    if (list_linked(&deferred->link))
        return;
    if (!idle.loop)
        uv_idle_init(uv_default_loop(), &idle);
    list_append(&scheduled, &deferred->link);
    uv_idle_start(&idle, run_scheduled);
}

uint64_t event_now_ms(void)
{
    return uv_hrtime() / 1000000;
}
