#include "daemon/loop/event.h"

struct poller {
    uv_poll_t handle;
    void (*ready)(void *context, int events);
    int events;
};

struct alarm {
    uv_timer_t handle;
    void (*ring)(void *context);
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
    if (!poller || uv_poll_init(uv_default_loop(), &poller->handle, fd) != 0) {
        free(poller);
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

static void on_ring(uv_timer_t *handle)
{
    CONTAINER_OF(handle, struct alarm, handle)->ring(handle->data);
}

struct alarm *alarm_new(void (*ring)(void *context), void *context)
{
    struct alarm *alarm = calloc(1, sizeof(*alarm));
    if (!alarm)
        return NULL;
    uv_timer_init(uv_default_loop(), &alarm->handle);
    alarm->handle.data = context;
    alarm->ring = ring;
    return alarm;
}

void alarm_set(struct alarm *alarm, uint64_t ms)
{
    uv_update_time(uv_default_loop());
    /* The loop's clock rounds down, and an alarm must never be early. */
    uv_timer_start(&alarm->handle, on_ring, ms + (ms < UINT64_MAX), 0);
}

void alarm_clear(struct alarm *alarm)
{
    uv_timer_stop(&alarm->handle);
}

bool alarm_is_set(const struct alarm *alarm)
{
    return uv_is_active((const uv_handle_t *)&alarm->handle);
}

void alarm_close(struct alarm **alarm)
{
    if (*alarm)
        uv_close((uv_handle_t *)&(*alarm)->handle, free_handle);
    *alarm = NULL;
}

static struct link scheduled;

/* What is scheduled meanwhile waits for the next round, so descriptors get their turn. */
static void run_scheduled(uv_idle_t *idle)
{
    struct later end = {0};
    list_append(&scheduled, &end.link);
    for (struct link *link; (link = list_pop(&scheduled)) != &end.link;) {
        struct later *later = CONTAINER_OF(link, struct later, link);
        later->run(later);
    }
    if (list_empty(&scheduled))
        uv_idle_stop(idle);
}

void later_schedule(struct later *later)
{
    static uv_idle_t idle;
    if (list_linked(&later->link))
        return;
    if (!idle.loop)
        uv_idle_init(uv_default_loop(), &idle);
    list_append(&scheduled, &later->link);
    uv_idle_start(&idle, run_scheduled);
}

uint64_t event_now_ms(void)
{
    return uv_hrtime() / 1000000;
}
