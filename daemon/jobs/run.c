/* Takes a job from its slot to its command's exit: entering a sandbox, starting, signals and
 * timeouts. */
#include "daemon/core/current-policy.h"
#include "daemon/core/state.h"
#include "daemon/jobs/approval.h"
#include "daemon/jobs/busy-ports.h"
#include "daemon/jobs/describe.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/revocation.h"
#include "daemon/jobs/run-message.h"
#include "src/undo/history.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* How long sbx-init has to report the exit once it was told to send SIGKILL. It gives up on a
 * process after two seconds. */
#define KILL_TIMEOUT_MS 3000
#define SIGNALS_MAX 64

static struct job *job_of(struct sandbox_use *use)
{
    return CONTAINER_OF(use, struct job, use);
}

static uint64_t bit_of(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* Fills in the command's ends: stdout, stderr and perhaps stdin. Returns their number, or -1. */
static int make_pipes(struct job *job, int theirs[3])
{
    const int count = job->request.tty.rows ? 0 : job->request.stdin_mode == STDIN_CLOSED ? 2 : 3;
    for (int i = 0; i < count; i++) {
        int ends[2];
        if (!fd_pipe(ends)) {
            while (i > 0)
                fd_close(&theirs[--i]);
            return -1;
        }
        theirs[i] = ends[i < 2];
        if (i < 2 || job->request.stdin_mode == STDIN_PIPE)
            job->pipes[i] = ends[i == 2];
        else
            input_attach(&job->input, ends[1], false);
    }
    return count;
}

static bool send_run_message(struct job *job, struct error *err)
{
    int theirs[3];
    const int count = make_pipes(job, theirs);
    if (count < 0)
        return error_set(err, ERROR_LIMIT,
                         "the daemon has run out of descriptors, so nothing ran; try again when "
                         "fewer jobs are running, or raise its limit on open files");
    sandbox_send(&job->use, CONTROL_RUN, job->run_message.data, job->run_message.length, theirs,
                 (size_t)count);
    buf_free(&job->run_message);
    return true;
}

/* Sends the command once its start is in the audit log and its workspace is saved. */
static void run_if_ready(struct job *job)
{
    struct error err;
    if (job->state != JOB_STARTING || list_linked(&job->audit.link) || job->undo.waiting)
        return;
    /* If the supervisor is ending, on_failed is about to be called. */
    const struct supervisor *supervisor = job->use.sandbox->supervisor;
    if (!supervisor || supervisor->state != SUPERVISOR_READY)
        return;
    if (!send_run_message(job, &err)) {
        job_end(job, &err);
        return;
    }
    job_set_state(job, JOB_RUNNING);
    job->started_at = event_now_ms();
    if (job->request.timeout_ms)
        timer_set(job->timer, job->request.timeout_ms);
    else
        timer_clear(job->timer);
    for (int signal = 1; signal <= SIGNALS_MAX; signal++)
        if (job->pending_signals & bit_of(signal))
            job_signal(job, signal);
}

static void on_recorded(struct audit_waiter *waiter, const char *failure)
{
    struct job *job = CONTAINER_OF(waiter, struct job, audit);
    if (failure)
        findings_warn(&job->use.findings, "audit", failure);
    run_if_ready(job);
}

static void on_undo_ready(struct undo_waiter *waiter)
{
    struct job *job = CONTAINER_OF(waiter, struct job, undo);
    if (job_is_ending(job))
        deferred_schedule(&job->step);
    else
        run_if_ready(job);
}

/* A read_only command changes nothing, and an unconfined one can change anything. */
static bool begin_undo(struct job *job, struct error *err)
{
    const enum mode mode = job->policy.rules.mode;
    const bool wanted = !job->request.no_undo && policy_undo(current_policy())->enabled &&
                        mode != MODE_DANGER_FULL_ACCESS;
    job->undo = (struct undo_waiter){.findings = &job->use.findings, .ready = on_undo_ready};
    if (wanted && mode == MODE_READ_ONLY)
        job->undo.result.files = history_no_files();
    else if (wanted)
        undo_capture_begin(&job->undo, job->use.plan, &job->request);
    return wanted || !job->request.undo_on_failure ||
           error_set(err, ERROR_INVALID_PARAMS,
                     "`undo_on_failure` needs undo, which the request or the policy has switched "
                     "off, and which danger_full_access lacks; nothing ran");
}

static void on_admitted(struct sandbox_use *use)
{
    struct job *job = job_of(use);
    struct error err;
    const struct limit_host host = launch_limit_host(use->plan->confinement);
    queue_note_built(job);
    job->limits = use->sandbox->supervisor->launch.limits;
    if (!approval_confirm(job, &use->plan->facts, &err) || !begin_undo(job, &err) ||
        (job->policy.inside && !limits_tighten(&host, job->request.limits, &job->limits, &err))) {
        job_end(job, &err);
        return;
    }
    job->progress = COMMAND_LOGGED;
    job->audit.done = on_recorded;
    audit_record("start", describe_start(job), &job->audit);
    job->resize_pending = false;
    if (!run_message_write(&job->request, &job->policy, use, &job->limits, &job->run_message, &err))
        job_end(job, &err);
}

static bool open_output(struct job *job, enum stream stream, int fd)
{
    job->outputs[stream] = (struct output_stream){.owner = job->owner,
                                                  .stream = stream,
                                                  .captured = !job->request.stream,
                                                  .is_terminal = job->request.tty.rows > 0,
                                                  .capture.limit = job->request.max_output,
                                                  .drained = &job->step};
    return output_stream_open(&job->outputs[stream], fd);
}

static bool attach_terminal(struct job *job, struct report *report)
{
    if (report->fd_count != 1 || !isatty(report->fds[0]))
        return false;
    job->terminal = fd_take(&report->fds[0]);
    /* The command is running already, and may have set a size itself. */
    if (job->resize_pending)
        job_resize(job, job->request.tty);
    input_attach(&job->input, fcntl(job->terminal, F_DUPFD_CLOEXEC, 0), true);
    if (job->request.stdin_mode == STDIN_CLOSED)
        input_end(&job->input);
    return open_output(job, STREAM_STDOUT, fcntl(job->terminal, F_DUPFD_CLOEXEC, 0)) &&
           !job->input.stopped;
}

static bool attach_streams(struct job *job, struct report *report)
{
    struct job_owner *owner = job->owner;
    if (job->request.tty.rows)
        return attach_terminal(job, report);
    if (job->request.pipes && owner->ops->is_listening(owner)) {
        owner->ops->take_pipes(owner, job->pipes, job->pipes[2] < 0 ? 2 : 3);
        job->pipes[0] = job->pipes[1] = job->pipes[2] = -1;
        return true;
    }
    fd_close(&job->pipes[2]);
    return open_output(job, STREAM_STDOUT, fd_take(&job->pipes[0])) &&
           open_output(job, STREAM_STDERR, fd_take(&job->pipes[1]));
}

static void on_started(struct job *job, struct report *report)
{
    job->progress = COMMAND_STARTED;
    counters.started++;
    const bool attached = attach_streams(job, report);
    job->owner->ops->notify(job->owner, "started", json_pack("{s:s}", "job", job->name));
    if (!attached)
        job_cancel(job, END_CANCELLED);
}

static void on_start_failed(struct job *job, const struct control_failure *failure)
{
    struct error err;
    const char *cause = strerror(failure->number);
    if (failure->stage == STAGE_DIRECTORY)
        error_format(&err, ERROR_INVALID_PARAMS,
                     "`cwd` cannot be entered: %s: %s; name a directory that the command can see",
                     job->policy.rules.cwd, cause);
    else if (failure->stage == STAGE_PROGRAM)
        error_format(&err, ERROR_LIMIT,
                     "`command` and `env` are more than the system passes to a program; put the "
                     "data in a file, or on stdin");
    else if (failure->stage == STAGE_LIMITS)
        error_format(&err, ERROR_EXECUTION, "`limits` cannot be applied (%s), so nothing ran",
                     cause);
    else
        error_format(&err, failure->number == EAGAIN ? ERROR_LIMIT : ERROR_EXECUTION,
                     "no %s could be made for the command (%s); try again when fewer are running",
                     failure->stage == STAGE_TERMINAL ? "terminal" : "process", cause);
    job_end(job, &err);
}

/* A command may have forged the report, so one that does not fit the job's state is ignored. */
static void on_report(struct sandbox_use *use, struct report *report)
{
    struct job *job = job_of(use);
    struct control_failure failure;
    const uint32_t type = report->header.type;
    if (!job_is_running(job))
        return;
    if (!job_has_started(job) && type == CONTROL_STARTED) {
        on_started(job, report);
    } else if (!job_has_started(job) && type == CONTROL_FAILED &&
               report_read(report, &failure, sizeof(failure))) {
        on_start_failed(job, &failure);
    } else if (job_has_started(job) && type == CONTROL_INPUT) {
        job->owner->ops->notify(job->owner, "input", json_pack("{s:s}", "job", job->name));
    } else if (job_has_started(job) && type == CONTROL_EXITED &&
               report_read(report, &job->exit, sizeof(job->exit))) {
        job->progress = COMMAND_EXITED;
        job_end(job, NULL);
    }
}

/* If the job was being cancelled or had timed out, losing its sandbox is no error: the command
 * counts as killed. */
static void on_failed(struct sandbox_use *use, const struct error *err)
{
    struct job *job = job_of(use);
    if (job->end_reason != END_NATURAL && job_has_started(job)) {
        job->progress = COMMAND_EXITED;
        job->exit.signal = SIGKILL;
    }
    job_end(job, job->end_reason == END_NATURAL ? err : NULL);
}

static void on_left(struct sandbox_use *use)
{
    deferred_schedule(&job_of(use)->step);
}

/* Resolves the job's policy again, after a reload while it waited. An approval that was given for
 * this job still stands. A remembered one counts only if it covers the new grants. */
static bool renew_policy(struct job *job, struct error *err)
{
    struct job_policy policy;
    const bool remembered = job->approval == APPROVAL_REMEMBERED;
    const bool asked = job->policy.gate == GATE_ASK && !remembered;
    /* A command that needs approval gets no grant that the approval did not cover. */
    const struct strv *among = job->policy.gate == GATE_ASK ? &job->policy.remembered : NULL;
    if (!job_policy_resolve_among(&job->request, among, &policy, err)) {
        job_policy_free(&policy);
        return false;
    }
    /* An open sandbox has only its latest rules to offer. */
    const bool widened = asked && policy.inside && !rules_equal(&policy.rules, &job->policy.rules);
    job_policy_free(&job->policy);
    job->policy = policy;
    if (widened)
        return error_set(err, ERROR_POLICY_DENIED,
                         "the sandbox's grants changed after this command was put up for approval; "
                         "send it again");
    job->policy.rules.resolve_cwd |= asked;
    if (remembered)
        job->approval = APPROVAL_NOT_REQUIRED;
    if (!approval_check(job, err))
        return false;
    return asked || !approval_is_needed(job) ||
           error_set(err, ERROR_POLICY_DENIED,
                     "the policy changed while this command was queued, and it now needs approval; "
                     "send it again");
}

static bool is_policy_outdated(const struct job *job)
{
    return job->policy.generation != current_policy_generation() ||
           job->policy.grants_generation != grants_generation();
}

static void on_grants_read(struct grants_waiter *waiter);

static void enter_sandbox(struct job *job)
{
    static const struct use_events events = {on_admitted, on_report, on_failed, on_left};
    struct error err;
    if (!job->policy.inside)
        busy_ports_drop(job);
    struct sandbox *sandbox = job->policy.inside ? job->policy.open_sandbox->sandbox
                                                 : sandbox_new(&job->policy.rules, NULL);
    if (!sandbox) {
        error_no_memory(&err);
        job_end(job, &err);
        return;
    }
    if (!job->policy.inside && job->policy.rules.secrets.count > 0)
        sandbox->secrets = json_incref(job->policy.secrets);
    job->use.events = &events;
    job->use.only_searches = job->policy.verdict.safe;
    if (rules_inspect_tls(&sandbox->cache->rules))
        run_message_list_ca_files(&job->policy, &job->use.ca_files);
    timer_set(job->timer, file_system_timeout_ms());
    sandbox_enter(sandbox, &job->use);
}

static void on_secrets_read(struct secrets_waiter *waiter, json_t *secrets, const struct error *err)
{
    struct job *job = CONTAINER_OF(waiter, struct job, secrets);
    if (err) {
        job_end(job, err);
        return;
    }
    secrets_conceal_request(secrets, &job->request);
    /* What it may do can have changed while a source took its time. */
    if (is_policy_outdated(job)) {
        on_grants_read(&job->grants);
        return;
    }
    json_decref(job->policy.secrets);
    job->policy.secrets = json_incref(secrets);
    enter_sandbox(job);
}

static void on_grants_read(struct grants_waiter *waiter)
{
    struct job *job = CONTAINER_OF(waiter, struct job, grants);
    struct error err;
    revocation_watch();
    if (is_policy_outdated(job) && !renew_policy(job, &err)) {
        job_end(job, &err);
        return;
    }
    if (job->policy.inside || job->policy.rules.secrets.count == 0) {
        enter_sandbox(job);
        return;
    }
    timer_set(job->timer, SECRETS_TIMEOUT_MS);
    job->secrets.done = on_secrets_read;
    if (secrets_fetch(&job->request, &job->policy.rules, &job->secrets))
        return;
    error_no_memory(&err);
    job_end(job, &err);
}

void job_start(struct job *job)
{
    struct error err;
    job_set_state(job, JOB_STARTING);
    timer_set(job->timer, file_system_timeout_ms());
    job->grants.done = on_grants_read;
    if (grants_refresh(job->policy.rules.workspace, &job->grants))
        return;
    error_no_memory(&err);
    job_end(job, &err);
}

void job_cancel(struct job *job, enum end_reason end_reason)
{
    if (job_is_ending(job) || job->end_reason != END_NATURAL)
        return;
    job->end_reason = end_reason;
    if (!job_is_running(job)) {
        job_end(job, NULL);
        return;
    }
    job_set_state(job, JOB_TERMINATING);
    sandbox_send(&job->use, CONTROL_TERMINATE, NULL, 0, NULL, 0);
    timer_set(job->timer, daemon_limits()->kill_grace_ms);
}

void job_signal(struct job *job, int signal)
{
    const int32_t number = signal;
    /* As in the kernel, the later of a stop and SIGCONT cancels the earlier. */
    const uint64_t stops = bit_of(SIGSTOP) | bit_of(SIGTSTP) | bit_of(SIGTTIN) | bit_of(SIGTTOU);
    if (job_is_running(job)) {
        sandbox_send(&job->use, CONTROL_SIGNAL, &number, sizeof(number), NULL, 0);
    } else if (signal >= 1 && signal <= SIGNALS_MAX) {
        job->pending_signals &= ~(signal == SIGCONT        ? stops
                                  : bit_of(signal) & stops ? bit_of(SIGCONT)
                                                           : 0);
        job->pending_signals |= bit_of(signal);
    }
}

void job_resize(struct job *job, struct terminal_size size)
{
    job->request.tty = size;
    job->resize_pending = job->terminal < 0;
    if (job->terminal >= 0)
        ioctl(job->terminal, TIOCSWINSZ,
              &(struct winsize){.ws_row = size.rows, .ws_col = size.cols});
}

void job_on_timer(void *context)
{
    struct job *job = context;
    struct error err;
    switch (job->state) {
    case JOB_NEW:
    case JOB_QUEUED: /* these have no time limit */
        break;
    case JOB_AWAITING_APPROVAL:
        approval_expire(job, &err);
        job_end(job, &err);
        break;
    case JOB_STARTING:
        error_format(&err, ERROR_EXECUTION,
                     "the file system of %s did not answer in time, so nothing ran; check that it "
                     "is mounted and reachable",
                     job->progress == COMMAND_LOGGED ? "the audit log"
                                                     : "the workspace or the home directory");
        if (job->secrets.task)
            error_format(&err, ERROR_EXECUTION, SECRETS_TIMEOUT_TEXT);
        job_end(job, &err);
        break;
    case JOB_RUNNING:
        job_cancel(job, END_TIMED_OUT);
        break;
    case JOB_TERMINATING:
        job_set_state(job, JOB_KILLING);
        sandbox_send(&job->use, CONTROL_KILL, NULL, 0, NULL, 0);
        timer_set(job->timer, KILL_TIMEOUT_MS);
        break;
    case JOB_KILLING:
        error_format(&err, ERROR_EXECUTION,
                     "the sandbox was killed, because its supervisor stopped answering; start "
                     "again");
        sandbox_kill(job->use.sandbox, &err);
        break;
    case JOB_ENDING:
    case JOB_ANSWERING:
        job_stop_waiting(job);
        break;
    }
}
