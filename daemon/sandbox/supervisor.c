/* Takes a supervisor through its states, which supervisor.h draws. */
#include "daemon/sandbox/supervisor.h"

#include "daemon/core/current-policy.h"
#include "daemon/sandbox/mask-reads.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

/* sbx-init gives its processes two seconds to die. */
#define EXIT_WAIT_MS 3000
#define RETIRE_MS 1

static size_t count;
static struct error last_failure;

bool supervisor_is_ending(const struct supervisor *supervisor)
{
    switch (supervisor->state) {
    case SUPERVISOR_SPAWNING:
    case SUPERVISOR_BOOTING:
    case SUPERVISOR_MOUNTING:
    case SUPERVISOR_READY:
        return false;
    case SUPERVISOR_EXITING:
    case SUPERVISOR_KILLED:
    case SUPERVISOR_CLEANING:
        break;
    }
    return true;
}

static struct supervisor *supervisor_of(struct work *work)
{
    return CONTAINER_OF(work, struct supervisor, work);
}

static void submit(struct supervisor *supervisor, enum supervisor_state state,
                   void (*run)(struct work *), void (*done)(struct work *))
{
    supervisor->state = state;
    supervisor->work = (struct work){.run = run, .done = done};
    worker_submit(&supervisor->work);
}

static void describe_exit(const struct supervisor *supervisor, char *text, size_t size)
{
    const int status = supervisor->child.status;
    if (supervisor->timed_out)
        snprintf(text, size, "hung: the sandbox was not ready in time");
    else if (supervisor->symptom)
        snprintf(text, size, "%s", supervisor->symptom);
    else if (WIFSIGNALED(status))
        snprintf(text, size, "was killed by signal %d", WTERMSIG(status));
    else
        snprintf(text, size, "exited with status %d before the sandbox was ready",
                 WEXITSTATUS(status));
}

static void clear(struct work *work)
{
    struct supervisor *supervisor = supervisor_of(work);
    char cause[128];
    if (!supervisor->fault.code && !supervisor->closing) {
        describe_exit(supervisor, cause, sizeof(cause));
        launch_explain(&supervisor->launch, cause, &supervisor->fault);
    }
    /* The last descriptor of a namespace takes its mounts down, which takes a while. */
    fd_close(&supervisor->namespace);
    fd_close(&supervisor->network);
    launch_clean_up(&supervisor->launch);
}

static void on_cleaned(struct work *work)
{
    struct supervisor *supervisor = supervisor_of(work);
    if (!supervisor->was_ready && supervisor->fault.code == ERROR_EXECUTION &&
        supervisor->launch.pid > 0 && supervisor->plan->confinement != CONFINEMENT_NONE &&
        !supervisor->mount_report.stale)
        last_failure = supervisor->fault;
    if (supervisor->owner)
        supervisor->owner->gone(supervisor);
    timer_close(&supervisor->timer);
    plan_release(&supervisor->first_plan);
    plan_release(&supervisor->plan);
    plan_cache_release(supervisor->cache);
    free(supervisor);
    count--;
}

static void on_exited(struct child *child)
{
    struct supervisor *supervisor = CONTAINER_OF(child, struct supervisor, child);
    timer_clear(supervisor->timer);
    submit(supervisor, SUPERVISOR_CLEANING, clear, on_cleaned);
}

static void send_kill(struct supervisor *supervisor)
{
    assert(supervisor->state == SUPERVISOR_EXITING);
    supervisor->state = SUPERVISOR_KILLED;
    if (!supervisor->child.reaped)
        killpg(supervisor->child.pid, SIGKILL);
    timer_set(supervisor->timer, EXIT_WAIT_MS);
}

/* Closes the control socket and waits for the process. `at_once` also sends SIGKILL. */
static void shut_down(struct supervisor *supervisor, bool at_once)
{
    ASSERT_ON_LOOP();
    assert(!supervisor_is_ending(supervisor));
    control_socket_close(&supervisor->control);
    while (supervisor->listener_count > 0)
        fd_close(&supervisor->listeners[--supervisor->listener_count]);
    supervisor->state = SUPERVISOR_EXITING;
    supervisor->child = (struct child){.pid = supervisor->launch.pid, .exited = on_exited};
    if (supervisor->child.pid <= 0) {
        on_exited(&supervisor->child);
        return;
    }
    if (at_once)
        send_kill(supervisor);
    else
        timer_set(supervisor->timer, EXIT_WAIT_MS);
    reaper_await(&supervisor->child);
}

static bool is_with_worker(const struct supervisor *supervisor)
{
    return supervisor->state == SUPERVISOR_SPAWNING || supervisor->state == SUPERVISOR_MOUNTING;
}

static void on_timer(void *context)
{
    struct supervisor *supervisor = context;
    if (supervisor->state == SUPERVISOR_EXITING) {
        send_kill(supervisor);
    } else if (supervisor->state == SUPERVISOR_KILLED) {
        reaper_forget(&supervisor->child);
        on_exited(&supervisor->child);
    } else if (supervisor->state == SUPERVISOR_READY) {
        shut_down(supervisor, false);
    } else {
        supervisor->timed_out = true;
        if (!is_with_worker(supervisor))
            shut_down(supervisor, true);
    }
}

static void become_ready(struct supervisor *supervisor)
{
    supervisor->state = SUPERVISOR_READY;
    supervisor->was_ready = true;
    timer_clear(supervisor->timer);
    if (supervisor->plan->confinement != CONFINEMENT_NONE)
        last_failure.code = ERROR_NONE;
    supervisor->owner->ready(supervisor);
}

static void make_mounts(struct work *work)
{
    ASSERT_ON_WORKER();
    struct supervisor *supervisor = supervisor_of(work);
    struct error err;
    supervisor->step_succeeded =
        apply_mounts(supervisor->namespace, mask_reads_descriptor(), &supervisor->plan->mounts,
                     APPLY_FIRST, &supervisor->mount_report, &err);
    if (!supervisor->step_succeeded)
        backend_refuse(err.text, supervisor->plan->program, "", &supervisor->fault);
    else
        supervisor->step_succeeded =
            launch_share(&supervisor->launch, supervisor->namespace, &supervisor->fault);
}

static void on_mounts_made(struct work *work)
{
    struct supervisor *supervisor = supervisor_of(work);
    if (!supervisor->step_succeeded || supervisor->closing || supervisor->timed_out ||
        supervisor->symptom) {
        shut_down(supervisor, false);
        return;
    }
    if (supervisor->plan->mounts.overlay_dir || supervisor->first_plan)
        control_socket_send(&supervisor->control, CONTROL_MOUNTED, 0, NULL, 0, NULL, 0);
    become_ready(supervisor);
}

static bool take_ready(struct supervisor *supervisor, struct report *report)
{
    uint32_t version = 0;
    const bool namespaces = supervisor->plan->confinement == CONFINEMENT_BUBBLEWRAP;
    if (report->header.type != CONTROL_READY || !report_read(report, &version, sizeof(version)) ||
        version != CONTROL_VERSION || report->fd_count > CONTROL_READY_FDS_MAX ||
        (namespaces ? report->fd_count < 2 : report->fd_count > 0))
        return false;
    if (!namespaces) {
        become_ready(supervisor);
        return true;
    }
    supervisor->namespace = fd_take(&report->fds[0]);
    /* Only an open sandbox can have later generations. */
    if (supervisor->launch.shared)
        supervisor->network = fd_take(&report->fds[1]);
    const bool names = supervisor->launch.serves_names;
    if (names && (report->fd_count < 3 || !launch_bind_names(report->fds[2])))
        return false;
    for (size_t i = names ? 3 : 2; i < report->fd_count; i++)
        supervisor->listeners[supervisor->listener_count++] = fd_take(&report->fds[i]);
    supervisor->applied_epoch = supervisor->cache->mount_epoch;
    submit(supervisor, SUPERVISOR_MOUNTING, make_mounts, on_mounts_made);
    return true;
}

/* The control socket has ended, or with a `symptom`, has carried something unexpected. */
static void on_lost(struct supervisor *supervisor, const char *symptom)
{
    const bool no_descriptors = errno == EMFILE;
    if (supervisor->state == SUPERVISOR_MOUNTING) {
        supervisor->symptom = "ended while the sandbox was being prepared";
        control_socket_close(&supervisor->control);
        return;
    }
    supervisor->symptom = symptom;
    if (no_descriptors)
        error_format(&supervisor->fault, ERROR_LIMIT,
                     "the daemon ran out of descriptors; try again when fewer jobs are running, "
                     "or raise its limit on open files");
    else if (supervisor->was_ready)
        error_format(&supervisor->fault, ERROR_EXECUTION,
                     "the supervisor was lost, so the command was killed and its outcome is "
                     "unknown; if a memory limit or the command itself killed it, avoid that");
    shut_down(supervisor, symptom != NULL);
}

static void on_report(struct control_socket *control, struct report *report)
{
    struct supervisor *supervisor = CONTAINER_OF(control, struct supervisor, control);
    if (!report) {
        on_lost(supervisor, NULL);
    } else if (supervisor->state == SUPERVISOR_READY) {
        if (supervisor->owner)
            supervisor->owner->report(supervisor, report);
    } else if (supervisor->state != SUPERVISOR_BOOTING || !take_ready(supervisor, report)) {
        errno = 0;
        on_lost(supervisor, "did not start sbx-init as it was told to");
    }
}

static void spawn(struct work *work)
{
    struct supervisor *supervisor = supervisor_of(work);
    supervisor->step_succeeded =
        !supervisor->fault.code && launch_start(&supervisor->launch, &supervisor->fault);
}

static void spawned(struct work *work)
{
    struct supervisor *supervisor = supervisor_of(work);
    struct launch *launch = &supervisor->launch;
    if (!supervisor->step_succeeded || supervisor->closing || supervisor->timed_out ||
        !(control_socket_open(&supervisor->control, fd_take(&launch->control)) ||
          error_no_memory(&supervisor->fault))) {
        shut_down(supervisor, true);
        return;
    }
    supervisor->state = SUPERVISOR_BOOTING;
    int fds[2];
    size_t sent = 0;
    if (launch->lister >= 0)
        fds[sent++] = fd_take(&launch->lister);
    if (launch->members >= 0)
        fds[sent++] = fd_take(&launch->members);
    control_socket_send(&supervisor->control, CONTROL_CONFIGURE, 0, launch->config.data,
                        launch->config.length, fds, sent);
    buf_free(&launch->config);
}

static bool is_isolated(const struct supervisor *supervisor)
{
    return plan_has_mounts(supervisor->plan) &&
           supervisor->cache->rules.network.mode != NETWORK_FULL;
}

/* The launch gets copies, since the first may end while a worker uses them. They lie above the
 * numbers that a spawned process gets. */
static bool copy_shared(struct supervisor *supervisor, const struct supervisor *first)
{
    struct launch_shared *shared = &supervisor->launch.first;
    const bool joins = is_isolated(first) && is_isolated(supervisor);
    const char *cgroup = first->launch.cgroup;
    const char *temp_dir = first->launch.temp_dir;
    *shared = (struct launch_shared){
        .plan = supervisor->first_plan = plan_hold(first->plan),
        .mounts = fcntl(first->namespace, F_DUPFD_CLOEXEC, CONTROL_JOIN_FD + 1),
        .network = joins ? fcntl(first->network, F_DUPFD_CLOEXEC, CONTROL_JOIN_FD + 1) : -1,
        .cgroup = cgroup ? strdup(cgroup) : NULL,
        .temp_dir = temp_dir ? strdup(temp_dir) : NULL};
    memcpy(supervisor->launch.credential, first->launch.credential, LAUNCH_CREDENTIAL_SIZE);
    return (shared->mounts >= 0 || first->namespace < 0) && (shared->network >= 0 || !joins) &&
           !shared->cgroup == !cgroup && !shared->temp_dir == !temp_dir;
}

struct supervisor *supervisor_new(struct plan_cache *cache, struct plan *plan, bool shared,
                                  const struct supervisor *first,
                                  const struct supervisor_owner *owner, void *context)
{
    struct supervisor *supervisor = calloc(1, sizeof(*supervisor));
    if (!supervisor || !(supervisor->timer = timer_new(on_timer, supervisor))) {
        free(supervisor);
        return NULL;
    }
    supervisor->owner = owner;
    supervisor->context = context;
    supervisor->cache = plan_cache_hold(cache);
    supervisor->plan = plan_hold(plan);
    supervisor->launch = (struct launch){.rules = &cache->rules,
                                         .plan = plan,
                                         .shared = shared,
                                         .control = -1,
                                         .diagnostics = -1,
                                         .members = -1,
                                         .lister = -1,
                                         .proxy_listener = -1};
    supervisor->control.receive = on_report;
    supervisor->namespace = supervisor->network = -1;
    if (first && !copy_shared(supervisor, first))
        error_format(&supervisor->fault, ERROR_LIMIT,
                     "the daemon is out of descriptors or memory, so nothing ran; try again");
    count++;
    timer_set(supervisor->timer, daemon_limits()->setup_timeout_ms);
    submit(supervisor, SUPERVISOR_SPAWNING, spawn, spawned);
    return supervisor;
}

void supervisor_close(struct supervisor *supervisor)
{
    if (supervisor_is_ending(supervisor))
        return;
    supervisor->closing = true;
    if (!is_with_worker(supervisor))
        shut_down(supervisor, supervisor->state == SUPERVISOR_BOOTING);
}

void supervisor_retire(struct supervisor *supervisor)
{
    supervisor->owner = NULL;
    supervisor->closing = true;
    if (supervisor->state == SUPERVISOR_READY)
        timer_set(supervisor->timer, RETIRE_MS);
    else
        supervisor_close(supervisor);
}

void supervisor_kill(struct supervisor *supervisor)
{
    supervisor_close(supervisor);
    if (supervisor->state == SUPERVISOR_EXITING)
        send_kill(supervisor);
}

size_t supervisor_count(void)
{
    return count;
}

const char *supervisor_last_failure(void)
{
    return last_failure.code ? last_failure.text : NULL;
}
