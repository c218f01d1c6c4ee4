/* Starts the daemon's parts, and on a signal or `shutdown` waits for its work to end. */
#include "daemon/lifecycle.h"

#include "daemon/catch-up.h"
#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/core/log.h"
#include "daemon/core/service-manager.h"
#include "daemon/core/state.h"
#include "daemon/jobs/open-sandbox.h"
#include "daemon/jobs/revocation.h"
#include "daemon/jobs/table.h"
#include "daemon/kept/kept.h"
#include "daemon/loop/event.h"
#include "daemon/loop/reaper.h"
#include "daemon/loop/worker.h"
#include "daemon/reload.h"
#include "daemon/rpc/connection.h"
#include "daemon/rpc/listener.h"
#include "daemon/sandbox/mask-reads.h"
#include "daemon/sandbox/pool.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/sandbox/supervisor.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <signal.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

/* After the grace period, for answers to reach clients that have stopped reading. */
#define FLUSH_TIMEOUT_MS 3000

static struct timer *deadline;

static void on_deadline(void *unused)
{
    (void)unused;
    log_line(LOG_WARNING, "stopping without waiting any longer for jobs or clients");
    uv_stop(uv_default_loop());
}

static void stop_if_settled(uv_prepare_t *unused)
{
    (void)unused;
    if (table_empty() && sandbox_count() == 0 && supervisor_count() == 0 && worker_idle() &&
        connections_flushed())
        uv_stop(uv_default_loop());
}

static void cancel(struct job *job)
{
    job_cancel(job, END_CANCELLED);
}

static void begin_stopping(void)
{
    static uv_prepare_t settling;

    log_line(LOG_INFO, "stopping");
    if (!listener_is_held()) {
        service_manager_notify("STOPPING=1");
        listener_close();
    }
    pool_clear();
    table_each(cancel);
    open_sandbox_close_all();
    timer_set(deadline, daemon_limits()->kill_grace_ms + FLUSH_TIMEOUT_MS);
    uv_prepare_init(uv_default_loop(), &settling);
    uv_prepare_start(&settling, stop_if_settled);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    (void)handle, (void)number;
    listener_close(); /* which also calls off an upgrade */
    daemon_stop();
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

/* libcrypto sets itself up on first use, and crashes later if that failed, so the first use is
 * here. It must not free its state at exit, while a worker may still be hashing. */
static bool start_libcrypto(void)
{
    unsigned char hash[EVP_MAX_MD_SIZE];
    return OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL) &&
           EVP_Digest("", 0, hash, NULL, EVP_sha256(), NULL);
}

bool lifecycle_start(struct error *err)
{
#ifdef __GLIBC__
    /* One heap for all threads, and no system call for each large buffer. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
#endif

    if (!start_libcrypto())
        return error_set(err, ERROR_EXECUTION,
                         "OpenSSL cannot compute SHA-256; check its configuration and "
                         "OPENSSL_CONF with `openssl sha256 /dev/null`");
    if (uv_default_loop() && daemon_state_start(begin_stopping) &&
        (deadline = timer_new(on_deadline, NULL)) && catch_stop_signals() && reload_start() &&
        reaper_start(this_host->backend.platform == PLATFORM_LINUX) && worker_start() &&
        pool_start() && plan_caches_start() && catch_up_start() && revocation_start() &&
        kept_start()) {
        mask_reads_start();
        return true;
    }
    return error_set(err, ERROR_EXECUTION,
                     "cannot start the event loop; raise the limits on open files and processes");
}
