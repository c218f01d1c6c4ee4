#include "daemon/server.h"

#include "daemon/jobs/table.h"
#include "daemon/log.h"
#include "daemon/loop/event.h"
#include "daemon/loop/worker.h"
#include "daemon/reload.h"
#include "daemon/sandbox/box.h"
#include "daemon/sandbox/pool.h"
#include "daemon/sandbox/reaper.h"
#include "daemon/sandbox/registry.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/service.h"
#include "daemon/wire/connection.h"
#include "daemon/wire/listener.h"

#include <signal.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#define REST_MS 1000
/* After the grace period, for answers to reach clients that have stopped reading. */
#define PATIENCE_MS 3000

struct server server;

static struct alarm *rest, *deadline;

static void on_rest(void *unused)
{
    (void)unused;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void server_rest(void)
{
    alarm_set(rest, REST_MS);
}

static void on_deadline(void *unused)
{
    (void)unused;
    log_line(LOG_WARNING, "stopping without waiting any longer for jobs or clients");
    uv_stop(uv_default_loop());
}

static void stop_if_settled(uv_prepare_t *unused)
{
    (void)unused;
    if (table_empty() && sandbox_count() == 0 && box_count() == 0 && worker_idle() &&
        connections_flushed())
        uv_stop(uv_default_loop());
}

void server_stop(void)
{
    static uv_prepare_t settling;
    if (server.stopping)
        return;
    server.stopping = true;
    service_notify("STOPPING=1");
    log_line(LOG_INFO, "stopping");
    listener_close();
    pool_clear();
    table_cancel_all();
    registry_close_all();
    alarm_set(deadline, server_limits()->kill_grace_ms + PATIENCE_MS);
    uv_prepare_init(uv_default_loop(), &settling);
    uv_prepare_start(&settling, stop_if_settled);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    (void)handle, (void)number;
    server_stop();
}

static bool catch_stop_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    static uv_signal_t handles[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (uv_signal_init(uv_default_loop(), &handles[i]) != 0 ||
            uv_signal_start(&handles[i], on_stop_signal, numbers[i]) != 0)
            return false;
    return true;
}

bool server_start(struct error *err)
{
#ifdef __GLIBC__
    /* One heap for all threads, and no system call for each large buffer. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
#endif
    server.started_at = event_now_ms();
    if (uv_default_loop() && (rest = alarm_new(on_rest, NULL)) &&
        (deadline = alarm_new(on_deadline, NULL)) && catch_stop_signals() && reload_start() &&
        reaper_start(server.backend.platform == PLATFORM_LINUX) && worker_start() && pool_start() &&
        site_start())
        return true;
    return error_set(err, ERROR_EXECUTION,
                     "cannot start the event loop; raise the limits on open files and processes");
}
