/* The poll loop of `sbxctl exec`: daemon events, the command's streams, signals and the
 * terminal. */
#include "client/ctl/session.h"

#include "client/ctl/ctl.h"
#include "client/ctl/diagnosis.h"
#include "client/ctl/marked.h"
#include "client/ctl/prompt.h"
#include "client/ctl/relay.h"
#include "client/ctl/screen.h"
#include "client/ctl/stdin-forwarder.h"
#include "client/ctl/system.h"
#include "client/ctl/terminal.h"
#include "client/lib/clock.h"
#include "client/lib/failure.h"
#include "client/lib/liveness.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    EVENTS_PER_POLL = 64,
    FOREGROUND_CHECK_MS = 200, /* `fg` sends no signal to a job that is running */
    REPEAT_MS = 200,           /* timeout(1) sends its one signal twice */
    DIAGNOSIS_MS = 5000,       /* after this, hints come from the result alone */
    STALL_MS = 1000,           /* how long an interrupted command's output waits for a reader */
};

enum { WATCH_STDOUT, WATCH_STDERR, WATCH_INPUT, WATCH_SIGNALS, WATCH_DAEMON, WATCH_COUNT };

/* SENT -> RUNNING -> ANSWERED, or straight from SENT to ANSWERED when the command never starts. */
enum session_state {
    SESSION_SENT, /* the command is being prepared, is queued, or waits for approval */
    SESSION_RUNNING,
    SESSION_ANSWERED, /* nothing more will come from the daemon; output may still be draining */
};

struct session {
    struct sbx_client *client;
    struct session_outcome *outcome;
    int64_t id;
    int signals;
    enum session_state state;
    bool cancelled;         /* `cancel` is sent only once */
    bool unread;            /* the library may have buffered events, which poll() cannot see */
    int64_t interrupted_at; /* when the first terminating signal came, or 0 */

    bool has_pipes; /* output comes through the command's own pipes, not as events */
    struct relay outputs[2];
    struct capture seen[2];
    struct marked marked;
    struct stdin_forwarder forwarder;
    struct prompt prompt;

    bool has_tty;
    bool adds_returns; /* stdout is a terminal that does so until it is taken over */
    struct terminal_dimensions size;
    struct screen screen;
};

/* Sends a request about the command. Nobody waits for the answer: the command may have ended. */
static void send_control(struct session *session, const char *method, json_t *params)
{
    json_object_set_new(params, "id", json_integer(session->id));
    if (params && session->state != SESSION_ANSWERED)
        ctl_send(session->client, method, params, NULL);
    json_decref(params);
}

/* Sent in any state: the command may be running before `started` arrives here, and the daemon holds
 * a signal for one that has not started. */
static void send_signal(struct session *session, int number)
{
    send_control(session, "signal", json_pack("{s:i}", "signal", number));
}

static void cancel(struct session *session)
{
    if (!session->cancelled)
        send_control(session, "cancel", json_object());
    session->cancelled = true;
    forwarder_stop(&session->forwarder);
    prompt_close(&session->prompt);
}

/* Keeps the first failure, which is the cause. */
static void fail(struct session *session, const struct sbx_error *error)
{
    if (!session->outcome->failed)
        session->outcome->error = *error;
    session->outcome->failed = true;
    cancel(session);
}

static void fail_with_errno(struct session *session, const char *action, int number)
{
    struct sbx_error error;
    failure_format(&error, error_name(ERROR_EXECUTION), "cannot %s: %s", action, strerror(number));
    fail(session, &error);
}

static void mark_answered(struct session *session)
{
    session->state = SESSION_ANSWERED;
    forwarder_stop(&session->forwarder);
    prompt_close(&session->prompt);
    for (size_t i = 0; i < COUNT_OF(session->outputs); i++)
        relay_drain(&session->outputs[i]);
}

static void drop_output(struct session *session)
{
    mark_answered(session);
    for (size_t i = 0; i < COUNT_OF(session->outputs); i++)
        relay_free(&session->outputs[i]);
}

static void follow_size(struct session *session)
{
    if (!session->has_tty || session->state != SESSION_RUNNING)
        return;
    const struct terminal_dimensions now = terminal_dimensions();
    if (now.rows != session->size.rows || now.cols != session->size.cols)
        send_control(session, "resize",
                     json_pack("{s:i, s:i}", "rows", now.rows, "cols", now.cols));
    session->size = now;
}

static void draw(struct session *session, const char *data, size_t length)
{
    if (screen_follow(&session->screen, data, length) && session->adds_returns)
        terminal_take(STDOUT_FILENO, TERMINAL_DRAWING);
    /* Keys that come before the program first reads would be echoed over its picture. */
    if (session->forwarder.from_terminal && screen_is_alternate(&session->screen))
        terminal_take(STDOUT_FILENO, TERMINAL_SILENT);
    AUTO_BUF struct buf plain = {0};
    if (session->adds_returns && terminal_held() == TERMINAL_UNTOUCHED)
        screen_drop_returns(data, length, &plain);
    if (plain.length > 0 && !plain.failed)
        relay_write(&session->outputs[0], plain.data, plain.length);
    else
        relay_write(&session->outputs[0], data, length);
}

/* Restores the terminal modes that a killed program had no chance to restore. */
static void restore_screen(struct session *session)
{
    if (!session->has_tty || !isatty(STDOUT_FILENO) ||
        strcmp(ctl_text(session->outcome->result, "status"), "exited") == 0)
        return;
    AUTO_BUF struct buf undo = {0};
    screen_undo(&session->screen, &undo);
    relay_write(&session->outputs[0], buf_text(&undo), undo.length);
}

static void on_started(struct session *session, const struct sbx_event *event)
{
    session->state = SESSION_RUNNING;
    session->has_pipes = event->pipes[0] >= 0;
    prompt_close(&session->prompt);
    for (size_t i = 0; i < COUNT_OF(session->outputs); i++)
        relay_attach(&session->outputs[i], event->pipes[i]);
    struct sbx_error error;
    if (event->pipes[2] >= 0 && !forwarder_attach(&session->forwarder, event->pipes[2], &error))
        fail(session, &error);
    if (!session->forwarder.from_terminal)
        forwarder_start(&session->forwarder);
    follow_size(session);
}

static void on_approval(struct session *session, const struct sbx_event *event)
{
    AUTO_JSON json_t *approval = json_loads(event->json, 0, NULL);
    if (!approval)
        fail_with_errno(session, "ask for approval", ENOMEM);
    else if (!session->cancelled)
        prompt_open(&session->prompt, approval);
}

static void on_stdout(struct session *session, const char *data, size_t length)
{
    AUTO_BUF struct buf rest = {0};
    if (session->marked.marker) {
        marked_filter(&session->marked, data, length, &rest);
        data = buf_text(&rest);
        length = rest.length;
    }
    if (rest.failed || session->marked.held.failed)
        fail_with_errno(session, "write to stdout", ENOMEM);
    else if (session->has_tty)
        draw(session, data, length);
    else
        relay_write(&session->outputs[0], data, length);
}

static bool is_sandbox_lost(const struct sbx_event *event)
{
    AUTO_JSON json_t *error = json_loads(event->json, 0, NULL);
    return strcmp(event->error->code, error_name(ERROR_NOT_FOUND)) == 0 ||
           json_is_true(json_object_get(json_object_get(error, "data"), "outdated"));
}

static void on_answer(struct session *session, const struct sbx_event *event)
{
    const struct buf *held = &session->marked.held;
    if (held->length > 0)
        relay_write(&session->outputs[0], held->data, held->length);
    session->outcome->sandbox_lost =
        event->error && session->state == SESSION_SENT && is_sandbox_lost(event);
    mark_answered(session);
    if (event->error) {
        fail(session, event->error);
        return;
    }
    session->outcome->exit_status = event->exit_status;
    session->outcome->result = json_loads(event->json, JSON_ALLOW_NUL, NULL);
    if (!session->outcome->result)
        fail_with_errno(session, "read the result", ENOMEM);
}

static void on_event(struct session *session, const struct sbx_event *event)
{
    struct sbx_error error;
    if (event->id != session->id) {
        if (!forwarder_on_answer(&session->forwarder, event, &error))
            fail(session, &error);
        return;
    }
    switch (event->kind) {
    case SBX_EVENT_APPROVAL:
        on_approval(session, event);
        break;
    case SBX_EVENT_STARTED:
        on_started(session, event);
        break;
    case SBX_EVENT_INPUT:
        forwarder_start(&session->forwarder);
        break;
    case SBX_EVENT_STDOUT:
        on_stdout(session, event->data, event->length);
        break;
    case SBX_EVENT_STDERR:
        relay_write(&session->outputs[1], event->data, event->length);
        break;
    case SBX_EVENT_RESULT:
    case SBX_EVENT_ERROR:
        on_answer(session, event);
        break;
    case SBX_EVENT_OTHER:
        break;
    }
}

/* When output comes as events, leaving them unread is what slows the command down. */
static bool wants_events(const struct session *session)
{
    const bool stalled = relay_stalled(&session->outputs[0]) || relay_stalled(&session->outputs[1]);
    return session->state != SESSION_ANSWERED && (session->has_pipes || !stalled);
}

static void read_events(struct session *session)
{
    for (int count = 0; count < EVENTS_PER_POLL && session->unread && wants_events(session);
         count++) {
        const struct sbx_event *event = NULL;
        struct sbx_error error;
        const int got = sbx_next(session->client, 0, &event, &error);
        session->unread = got > 0;
        if (got > 0) {
            on_event(session, event);
        } else if (got < 0) {
            mark_answered(session);
            fail(session, &error);
        }
    }
}

static void suspend(struct session *session)
{
    /* Stops the command along with this process. SIGSTOP is used because an orphaned process group
     * ignores SIGTSTP. In raw mode the command gets Ctrl-Z itself, so it is not signalled. */
    const bool together = terminal_held() != TERMINAL_RAW;
    if (together)
        send_signal(session, SIGSTOP);
    terminal_restore();
    signals_raise_default(SIGTSTP);
    if (together)
        send_signal(session, SIGCONT);
}

static void interrupt(struct session *session, struct caught_signal caught)
{
    if (session->interrupted_at == 0) {
        session->interrupted_at = clock_now_ms();
        session->outcome->ended_by = caught;
        cancel(session);
    } else if (clock_now_ms() - session->interrupted_at >= REPEAT_MS) {
        send_signal(session, SIGKILL);
        drop_output(session);
    }
}

static void on_signal(struct session *session, struct caught_signal caught)
{
    switch (caught.number) {
    case SIGCONT:
        terminal_resume();
        follow_size(session);
        break;
    case SIGWINCH:
        follow_size(session);
        break;
    case SIGTSTP:
        suspend(session);
        break;
    case SIGUSR1:
    case SIGUSR2:
        send_signal(session, caught.number);
        break;
    default:
        interrupt(session, caught);
    }
}

static void on_input(struct session *session)
{
    struct sbx_error error;
    if (session->prompt.in >= 0) {
        const char *decision = prompt_read(&session->prompt);
        if (decision)
            send_control(session, "approve", json_pack("{s:s}", "decision", decision));
    } else if (!forwarder_advance(&session->forwarder, session->client, session->id, &error)) {
        fail(session, &error);
    }
}

static void check_outputs(struct session *session)
{
    struct session_outcome *outcome = session->outcome;
    for (size_t i = 0; i < COUNT_OF(session->outputs); i++) {
        const int number = session->outputs[i].error;
        if (number == 0 || outcome->ended_by.number != 0 || outcome->failed)
            continue;
        if (number == EPIPE || number == ECONNRESET)
            outcome->ended_by = (struct caught_signal){.number = SIGPIPE};
        else
            fail_with_errno(session, i == 0 ? "write to stdout" : "write to stderr", number);
        cancel(session);
    }
}

/* What to poll for input. A background process must not read the terminal, so this then shortens
 * the timeout, to check again later. */
static struct pollfd watch_input(struct session *session, int *timeout_ms)
{
    const bool asking = session->prompt.in >= 0;
    const struct pollfd input = asking ? (struct pollfd){.fd = session->prompt.in, .events = POLLIN}
                                       : forwarder_watch(&session->forwarder);
    if (input.fd < 0 || !(asking || session->forwarder.from_terminal))
        return input;
    if (!terminal_in_foreground(input.fd)) {
        *timeout_ms = FOREGROUND_CHECK_MS;
        return (struct pollfd){.fd = -1};
    }
    if (!asking && session->has_tty)
        terminal_take(input.fd, TERMINAL_RAW);
    return input;
}

static struct pollfd watch_daemon(const struct session *session)
{
    const bool sending = session->state != SESSION_ANSWERED && sbx_flush(session->client) > 0;
    const short events = (short)((wants_events(session) ? POLLIN : 0) | (sending ? POLLOUT : 0));
    return (struct pollfd){.fd = events ? sbx_fd(session->client) : -1, .events = events};
}

static void abandon_stalled(struct session *session)
{
    for (size_t i = 0; i < COUNT_OF(session->outputs); i++)
        if (relay_stalled(&session->outputs[i]))
            relay_abandon(&session->outputs[i], ETIMEDOUT);
}

static void poll_once(struct session *session)
{
    int timeout_ms = session->interrupted_at ? STALL_MS : -1;
    struct pollfd watched[WATCH_COUNT] = {
        [WATCH_STDOUT] = relay_watch(&session->outputs[0]),
        [WATCH_STDERR] = relay_watch(&session->outputs[1]),
        [WATCH_INPUT] = watch_input(session, &timeout_ms),
        [WATCH_SIGNALS] = {.fd = session->signals, .events = POLLIN},
        [WATCH_DAEMON] = watch_daemon(session),
    };
    if (session->unread && wants_events(session))
        timeout_ms = 0;
    const struct sbx_client *awaited = wants_events(session) ? session->client : NULL;
    timeout_ms = liveness_timeout(awaited, timeout_ms);
    const int ready = system_poll(watched, WATCH_COUNT, timeout_ms);
    if (ready < 0 && errno != EINTR) {
        fail_with_errno(session, "wait for the command", errno);
        drop_output(session);
    }
    if (ready < 0)
        return;
    if (ready == 0 && timeout_ms == STALL_MS)
        abandon_stalled(session);

    for (size_t i = 0; i < COUNT_OF(session->outputs); i++)
        if (watched[WATCH_STDOUT + i].revents)
            relay_advance(&session->outputs[i]);
    if (watched[WATCH_INPUT].revents)
        on_input(session);
    for (struct caught_signal caught; watched[WATCH_SIGNALS].revents && signals_next(&caught);)
        on_signal(session, caught);
    session->unread |= watched[WATCH_DAEMON].revents != 0 || liveness_timeout(awaited, -1) == 0;
    read_events(session);
    check_outputs(session);
}

static bool is_over(const struct session *session)
{
    return session->state == SESSION_ANSWERED && relay_watch(&session->outputs[0]).fd < 0 &&
           relay_watch(&session->outputs[1]).fd < 0;
}

static void set_up(struct session *session, const json_t *params)
{
    static const int caught[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,  SIGUSR1,
                                 SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH, 0};
    const json_t *tty = json_object_get(params, "tty");
    const json_t *input = json_object_get(params, "stdin");
    session->has_tty = tty != NULL;
    session->adds_returns = tty && terminal_adds_returns(STDOUT_FILENO);
    session->size.rows = (uint16_t)json_integer_value(json_object_get(tty, "rows"));
    session->size.cols = (uint16_t)json_integer_value(json_object_get(tty, "cols"));
    session->forwarder.from_terminal = strcmp(ctl_text(params, "stdin"), "on_demand") == 0;
    if (!json_is_string(input) && !json_is_true(input))
        forwarder_stop(&session->forwarder);
    signal(SIGPIPE, SIG_IGN);
    session->signals = signals_catch(caught);
    if (session->signals < 0)
        fail_with_errno(session, "catch signals", errno);
}

static void keep_output(struct session *session, const json_t *params)
{
    for (size_t i = 0; i < COUNT_OF(session->outputs); i++) {
        session->seen[i].limit = DIAGNOSIS_KEPT;
        session->outputs[i].seen = &session->seen[i];
    }
    const bool merged = json_is_true(json_object_get(params, "merge_stderr"));
    session->outputs[merged ? STREAM_STDOUT : STREAM_STDERR].has_messages = true;
}

static void ask_diagnosis(struct session *session, const json_t *exec)
{
    struct session_outcome *outcome = session->outcome;
    AUTO_JSON json_t *params = diagnosis_params(
        exec, outcome->result, session->seen,
        json_is_true(json_object_get(exec, "explain")) ? DIAGNOSE_ALL : DIAGNOSE_FAILURE);
    const int64_t id = params ? ctl_send(session->client, "diagnose", params, NULL) : -1;
    const struct sbx_event *event = NULL;
    while (id >= 0 && sbx_next(session->client, DIAGNOSIS_MS, &event, NULL) > 0) {
        if (event->id != id)
            continue;
        if (event->kind == SBX_EVENT_RESULT)
            outcome->diagnosis = json_loads(event->json, 0, NULL);
        return;
    }
}

void session_run(struct sbx_client *client, const json_t *params, bool diagnose,
                 struct session_outcome *outcome)
{
    session_run_with(client, params, &(struct session_options){.diagnose = diagnose}, outcome);
}

void session_run_with(struct sbx_client *client, const json_t *params,
                      const struct session_options *options, struct session_outcome *outcome)
{
    const bool diagnose = options->diagnose;
    *outcome = (struct session_outcome){0};
    struct session session = {
        .client = client,
        .outcome = outcome,
        .outputs = {relay_to(STDOUT_FILENO), relay_to(STDERR_FILENO)},
        .prompt = PROMPT_NONE,
        .marked = {.marker = options->marker},
    };
    set_up(&session, params);
    if (diagnose)
        keep_output(&session, params);
    if (!outcome->failed)
        session.id = ctl_send(client, "exec", params, &outcome->error);
    outcome->failed |= session.id < 0;
    if (outcome->failed)
        return;
    while (!is_over(&session))
        poll_once(&session);
    restore_screen(&session);
    terminal_restore();
    drop_output(&session);
    forwarder_free(&session.forwarder);
    /* The caller may try again, and a signal must be able to stop that. */
    if (outcome->failed && outcome->ended_by.number == 0)
        signals_release();
    outcome->report = session.marked.report.length > 0 ? buf_take(&session.marked.report) : NULL;
    buf_free(&session.marked.report);
    buf_free(&session.marked.held);
    if (diagnose && outcome->result && !outcome->failed && outcome->ended_by.number == 0)
        ask_diagnosis(&session, params);
    for (size_t i = 0; i < COUNT_OF(session.seen); i++)
        capture_free(&session.seen[i]);
}
