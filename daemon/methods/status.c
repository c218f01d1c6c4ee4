/* The methods about the daemon itself. */
#include "daemon/methods/methods.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/grants.h"
#include "daemon/core/host.h"
#include "daemon/core/state.h"
#include "daemon/jobs/approval.h"
#include "daemon/jobs/queue.h"
#include "daemon/sandbox/pool.h"
#include "proto/openrpc.h"
#include "src/base/json.h"

#include <unistd.h>

static json_t *describe_backend(void)
{
    const enum platform platform = this_host->backend.platform;
    enum confinement confinement = CONFINEMENT_NONE;
    const char *program = NULL;
    struct error err;
    const char *failure =
        backend_choose(&this_host->backend, MODE_READ_ONLY, &confinement, &program, &err)
            ? supervisor_last_failure()
            : err.text;
    return json_pack("{s:s, s:o, s:b, s:o}", "name",
                     platform == PLATFORM_LINUX    ? "bubblewrap"
                     : platform == PLATFORM_DARWIN ? "seatbelt"
                                                   : "none",
                     "path", json_text(program), "available", !failure, "error",
                     json_text(failure));
}

static json_t *describe_watches(const struct strv *unwatched)
{
    const struct notify_usage usage = notify_usage();
    return json_pack("{s:I, s:I, s:I, s:o}", "used", (json_int_t)usage.watches, "budget",
                     (json_int_t)usage.budget, "overflows", (json_int_t)usage.overflows,
                     "unwatched", json_texts(unwatched));
}

static json_t *describe_features(const struct strv *unwatched)
{
    static const char *const cgroups[] = {"none", "v1", "v2"};
    const struct kernel *kernel = &this_host->backend.kernel;
    const enum platform platform = this_host->backend.platform;
    return json_pack("{s:b, s:b, s:s, s:b, s:i, s:s}", "seccomp", kernel->seccomp, "watch",
                     platform == PLATFORM_LINUX && unwatched->count == 0, "unix_sockets",
                     platform == PLATFORM_DARWIN ? "profile"
                     : kernel->broker            ? "brokered"
                                                 : "denied",
                     "unix_datagrams", platform == PLATFORM_DARWIN || kernel->datagrams, "landlock",
                     (int)kernel->landlock, "cgroup", cgroups[this_host->cgroups.version]);
}

static json_t *describe_counters(void)
{
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {{"connections", connection_count()}, {"running", queue_running()},
                {"queued", queue_length()},          {"approvals", approval_count()},
                {"sandboxes", open_sandbox_count()}, {"waiting", pool_ready_count()},
                {"pool_hits", counters.pool_hits},   {"pool_misses", counters.pool_misses},
                {"started", counters.started},       {"finished", counters.finished},
                {"refused", counters.refused}};
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        json_object_set_new(object, rows[i].name, json_integer((json_int_t)rows[i].value));
    return object;
}

bool method_status(struct call *call, json_t *params, struct error *err)
{
    AUTO_STRV struct strv unwatched = {0};
    trees_list_unwatched(&unwatched);
    return params_none(params, err) &&
           call_reply(call,
                      json_pack("{s:s, s:i, s:o, s:I, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
                                "version", SBX_VERSION, "pid", (int)getpid(), "socket",
                                json_text(this_host->own.socket), "uptime_ms",
                                (json_int_t)(event_now_ms() - counters.started_at), "platform",
                                backend_platform_name(this_host->backend.platform), "backend",
                                describe_backend(), "features", describe_features(&unwatched),
                                "watches", describe_watches(&unwatched), "policy",
                                current_policy_status(), "grants", grants_status(), "audit",
                                audit_status(), "counters", describe_counters()));
}

bool method_shutdown(struct call *call, json_t *params, struct error *err)
{
    if (!params_none(params, err))
        return false;
    daemon_stop();
    return call_reply(call, json_object());
}

bool method_discover(struct call *call, json_t *params, struct error *err)
{
    return params_none(params, err) && call_reply(call, json_loadb((const char *)openrpc_document,
                                                                   openrpc_document_size, 0, NULL));
}
