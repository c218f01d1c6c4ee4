#include "daemon/sandbox/box.h"

#include "daemon/server.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

/* sbx-init gives its processes two seconds to die. */
#define EXIT_WAIT_MS 3000
#define RETIRE_MS 1

static size_t count;
static struct error last_failure;

static struct box *box_of(struct work *work)
{
    return CONTAINER_OF(work, struct box, work);
}

static void submit(struct box *box, enum box_state state, void (*run)(struct work *),
                   void (*done)(struct work *))
{
    box->state = state;
    box->work = (struct work){.run = run, .done = done};
    worker_submit(&box->work);
}

static void describe_exit(const struct box *box, char *text, size_t size)
{
    const int status = box->child.status;
    if (box->timed_out)
        snprintf(text, size, "hung: the sandbox was not ready in time");
    else if (box->symptom)
        snprintf(text, size, "%s", box->symptom);
    else if (WIFSIGNALED(status))
        snprintf(text, size, "was killed by signal %d", WTERMSIG(status));
    else
        snprintf(text, size, "exited with status %d before the sandbox was ready",
                 WEXITSTATUS(status));
}

static void clear(struct work *work)
{
    struct box *box = box_of(work);
    char cause[128];
    if (!box->fault.code && !box->closing) {
        describe_exit(box, cause, sizeof(cause));
        launch_explain(&box->launch, cause, &box->fault);
    }
    /* The last descriptor of a namespace takes its mounts down, which takes a while. */
    fd_close(&box->namespace);
    launch_clear(&box->launch);
}

static void vanish(struct work *work)
{
    struct box *box = box_of(work);
    if (!box->was_ready && box->fault.code == ERROR_EXECUTION && box->launch.pid > 0 &&
        box->view->confinement != CONFINEMENT_NONE && !box->fitting.stale)
        last_failure = box->fault;
    if (box->owner)
        box->owner->gone(box);
    alarm_close(&box->alarm);
    view_release(&box->view);
    site_release(box->site);
    free(box);
    count--;
}

static void on_exited(struct child *child)
{
    struct box *box = CONTAINER_OF(child, struct box, child);
    alarm_clear(box->alarm);
    submit(box, BOX_CLEARING, clear, vanish);
}

static void send_kill(struct box *box)
{
    box->killed = true;
    if (!box->child.reaped)
        killpg(box->child.pid, SIGKILL);
    alarm_set(box->alarm, EXIT_WAIT_MS);
}

static void die(struct box *box, bool at_once)
{
    tether_close(&box->tether);
    while (box->listener_count > 0)
        fd_close(&box->listeners[--box->listener_count]);
    box->state = BOX_DYING;
    box->child = (struct child){.pid = box->launch.pid, .exited = on_exited};
    if (box->child.pid <= 0) {
        on_exited(&box->child);
        return;
    }
    if (at_once)
        send_kill(box);
    else
        alarm_set(box->alarm, EXIT_WAIT_MS);
    reaper_await(&box->child);
}

static bool is_with_worker(const struct box *box)
{
    return box->state == BOX_SPAWNING || box->state == BOX_FITTING;
}

static void on_alarm(void *context)
{
    struct box *box = context;
    if (box->state == BOX_DYING && !box->killed) {
        send_kill(box);
    } else if (box->state == BOX_DYING) {
        reaper_forget(&box->child);
        on_exited(&box->child);
    } else if (box->state == BOX_READY) {
        die(box, false);
    } else {
        box->timed_out = true;
        if (!is_with_worker(box))
            die(box, true);
    }
}

static void become_ready(struct box *box)
{
    box->state = BOX_READY;
    box->was_ready = true;
    alarm_clear(box->alarm);
    if (box->view->confinement != CONFINEMENT_NONE)
        last_failure.code = ERROR_NONE;
    box->owner->ready(box);
}

static void fit(struct work *work)
{
    struct box *box = box_of(work);
    struct error err;
    box->worked =
        apply_mounts(box->namespace, &box->view->mounts, APPLY_FIRST, &box->fitting, &err);
    if (!box->worked)
        backend_refuse(err.text, box->view->program, "", &box->fault);
}

static void fitted(struct work *work)
{
    struct box *box = box_of(work);
    if (box->worked && !box->closing && !box->timed_out && !box->symptom)
        become_ready(box);
    else
        die(box, false);
}

static bool take_ready(struct box *box, struct report *report)
{
    uint32_t version = 0;
    const bool namespaces = box->view->confinement == CONFINEMENT_BUBBLEWRAP;
    if (report->header.type != CONTROL_READY || !report_read(report, &version, sizeof(version)) ||
        version != CONTROL_VERSION || report->fd_count > 1 + COUNT_OF(box->listeners) ||
        (report->fd_count > 0) != namespaces)
        return false;
    if (!namespaces) {
        become_ready(box);
        return true;
    }
    box->namespace = fd_take(&report->fds[0]);
    for (size_t i = 1; i < report->fd_count; i++)
        box->listeners[box->listener_count++] = fd_take(&report->fds[i]);
    box->fitted_at = box->site->touched;
    submit(box, BOX_FITTING, fit, fitted);
    return true;
}

static void lose(struct box *box, const char *symptom)
{
    const bool starved = errno == EMFILE;
    if (box->state == BOX_FITTING) {
        box->symptom = "ended while the sandbox was being prepared";
        tether_close(&box->tether);
        return;
    }
    box->symptom = symptom;
    if (starved)
        error_format(&box->fault, ERROR_LIMIT,
                     "the daemon ran out of descriptors; try again when fewer jobs are running, "
                     "or raise its limit on open files");
    else if (box->was_ready)
        error_format(&box->fault, ERROR_EXECUTION,
                     "the supervisor was lost, so the command was killed and its outcome is "
                     "unknown; if a memory limit or the command itself killed it, avoid that");
    die(box, symptom != NULL);
}

static void on_report(struct tether *tether, struct report *report)
{
    struct box *box = CONTAINER_OF(tether, struct box, tether);
    if (!report) {
        lose(box, NULL);
    } else if (box->state == BOX_READY) {
        if (box->owner)
            box->owner->report(box, report);
    } else if (box->state != BOX_BOOTING || !take_ready(box, report)) {
        errno = 0;
        lose(box, "did not start sbx-init as it was told to");
    }
}

static void spawn(struct work *work)
{
    struct box *box = box_of(work);
    box->worked = launch_start(&box->launch, &box->fault);
}

static void spawned(struct work *work)
{
    struct box *box = box_of(work);
    struct launch *launch = &box->launch;
    if (!box->worked || box->closing || box->timed_out ||
        !(tether_open(&box->tether, fd_take(&launch->control)) || error_no_memory(&box->fault))) {
        die(box, true);
        return;
    }
    box->state = BOX_BOOTING;
    int fds[2];
    size_t sent = 0;
    if (launch->lister >= 0)
        fds[sent++] = fd_take(&launch->lister);
    if (launch->members >= 0)
        fds[sent++] = fd_take(&launch->members);
    tether_send(&box->tether, CONTROL_CONFIGURE, 0, launch->config.data, launch->config.length, fds,
                sent);
    buf_free(&launch->config);
}

struct box *box_new(struct site *site, struct view *view, bool shared,
                    const struct box_owner *owner, void *context)
{
    struct box *box = calloc(1, sizeof(*box));
    if (!box || !(box->alarm = alarm_new(on_alarm, box))) {
        free(box);
        return NULL;
    }
    box->owner = owner;
    box->context = context;
    box->site = site_hold(site);
    box->view = view_hold(view);
    box->launch = (struct launch){.rules = &site->rules, .view = view, .shared = shared};
    box->tether.receive = on_report;
    box->namespace = -1;
    count++;
    alarm_set(box->alarm, server_limits()->setup_timeout_ms);
    submit(box, BOX_SPAWNING, spawn, spawned);
    return box;
}

void box_close(struct box *box)
{
    if (box->state >= BOX_DYING)
        return;
    box->closing = true;
    if (!is_with_worker(box))
        die(box, box->state == BOX_BOOTING);
}

void box_retire(struct box *box)
{
    box->owner = NULL;
    box->closing = true;
    if (box->state == BOX_READY)
        alarm_set(box->alarm, RETIRE_MS);
    else
        box_close(box);
}

void box_kill(struct box *box)
{
    box_close(box);
    if (box->state == BOX_DYING && !box->killed)
        send_kill(box);
}

size_t box_count(void)
{
    return count;
}

const char *box_last_failure(void)
{
    return last_failure.code ? last_failure.text : NULL;
}
