/* Reads the policy file on a worker, and holds requests back until it is in force. */
#include "daemon/reload.h"

#include "daemon/core/log.h"
#include "daemon/core/service-manager.h"
#include "daemon/jobs/queue.h"
#include "daemon/loop/event.h"
#include "daemon/loop/worker.h"
#include "daemon/rpc/connection.h"
#include "daemon/sandbox/pool.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "src/os/file.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

/* Requests go on under the old policy if its file system takes longer than this. */
#define HOLD_MAX_MS 5000

struct reading {
    struct policy *policy; /* NULL on failure */
    bool from_file;
    struct error err;
};

static struct {
    const char *path;
    bool named, from_file;

    atomic_bool asked;
    bool busy;
    uv_async_t notice;
    struct timer *hold;
    struct work work;
    struct reading reading;
} reload;

/* Once a file has been in force, its absence is an error: the defaults may be looser. */
static void read_policy(struct reading *out)
{
    AUTO_BUF struct buf text = {0};
    struct stat entry;
    *out = (struct reading){.from_file =
                                reload.path && file_read(reload.path, POLICY_FILE_MAX, &text)};
    const int error = reload.path ? errno : ENOENT;
    const bool absent = error == ENOENT && !reload.named && !reload.from_file &&
                        (!reload.path || lstat(reload.path, &entry) != 0);
    if (out->from_file)
        out->policy =
            policy_parse(buf_text(&text), text.length, reload.path, this_host->home, &out->err);
    else if (absent)
        out->policy = policy_parse(NULL, 0, "defaults", this_host->home, &out->err);
    else
        error_format(&out->err, ERROR_INVALID_PARAMS,
                     "%s: cannot read the policy: %s; it must be a file of at most 1 MiB, and "
                     "{\"version\":1} gives the defaults",
                     reload.path, strerror(error));
}

static void adopt(const struct reading *reading)
{
    current_policy_replace(reading->policy, reload.path, reading->from_file);
    reload.from_file = reading->from_file;
}

bool reload_first(const char *path, bool named, struct error *err)
{
    reload.path = path;
    reload.named = named;
    read_policy(&reload.reading);
    *err = reload.reading.err;
    if (reload.reading.policy)
        adopt(&reload.reading);
    return current_policy() != NULL;
}

static void run_reload(struct work *work)
{
    (void)work;
    read_policy(&reload.reading);
}

static void begin_if_asked(uv_async_t *unused)
{
    (void)unused;
    if (reload.busy || !atomic_exchange(&reload.asked, false))
        return;
    reload.busy = true;
    service_manager_notify_reloading();
    timer_set(reload.hold, HOLD_MAX_MS);
    worker_submit(&reload.work);
}

static void release_requests(void *unused)
{
    (void)unused;
    connections_resume();
}

static void finish_reload(struct work *work)
{
    (void)work;
    reload.busy = false;

    if (reload.reading.policy) {
        adopt(&reload.reading);
        pool_clear();
        plan_caches_retire();
        queue_wake();
        log_line(LOG_INFO, "policy reloaded");
    } else {
        current_policy_note_failure(&reload.reading.err);
        log_line(LOG_ERROR, "%s (the old policy stays in force)", reload.reading.err.text);
    }
    timer_clear(reload.hold);
    service_manager_notify("READY=1");
    begin_if_asked(NULL);
    release_requests(NULL);
}

/* The flag is set before the loop can read any request that was sent after the signal. */
static void on_hangup(int number)
{
    (void)number;
    const int saved = errno;
    atomic_store(&reload.asked, true);
    uv_async_send(&reload.notice); /* NOLINT(bugprone-signal-handler): libuv allows it */
    errno = saved;
}

bool reload_start(void)
{
    reload.work = (struct work){.run = run_reload, .done = finish_reload};
    reload.hold = timer_new(release_requests, NULL);
    return reload.hold && uv_async_init(uv_default_loop(), &reload.notice, begin_if_asked) == 0 &&
           sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hangup, .sa_flags = SA_RESTART},
                     NULL) == 0;
}

bool reload_pending(void)
{
    return reload.busy ? timer_is_set(reload.hold) : atomic_load(&reload.asked);
}
