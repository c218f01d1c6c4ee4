/* Starts, signals and reaps commands, and kills what they leave running. */
#include "daemon/init/commands.h"

#include "daemon/init/launch.h"
#include "daemon/init/platform.h"
#include "src/base/list.h"
#include "src/os/fd.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

/* Time for a process substitution, such as >(tee log), to finish after its shell has. */
#define LINGER_MS 50
/* A process that survives SIGKILL this long belongs to another user or is stuck in the kernel. */
#define GIVE_UP_MS 2000
#define HANG_UP_MS 500
#define TICK_MS 2
#define INPUT_CHECK_MAX_MS 100

struct command {
    struct link link;
    uint32_t id;
    struct launched process;
    struct control_exit exit;
    bool exited, terminating;
    uint64_t started_at, check_input_at;
    uint64_t kill_at; /* 0 while nothing is to be killed */
};

static struct link commands;

/* Groups of finished commands that may have left processes; only where nothing else finds them. */
static pid_t left_behind[1024];

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000 + 1;
}

static bool is_shared(const struct settings *settings)
{
    return settings->config.flags & CONTROL_SHARED;
}

static bool is_portable(const struct settings *settings)
{
    return settings->config.flags & CONTROL_PORTABLE;
}

static bool signal_all(const struct settings *settings, const struct command *command, int signal)
{
    return platform_signal(settings, command->process.pid, !is_shared(settings), signal);
}

static void start(const struct settings *settings, struct message *message)
{
    struct control_failure failure = {STAGE_PROCESS, ENOMEM};
    struct command *command = calloc(1, sizeof(*command));
    if (!command || !launch(settings, message, &command->process, &failure)) {
        control_send(CONTROL_FAILED, message->header.command, &failure, sizeof(failure), NULL, 0);
        free(command);
        return;
    }
    command->id = message->header.command;
    command->started_at = now_ms();
    list_append(&commands, &command->link);
    const int32_t session = command->process.pid;
    control_send(CONTROL_STARTED, command->id, &session, sizeof(session),
                 &command->process.terminal, command->process.terminal >= 0);
}

static void deliver(const struct command *command, int signal)
{
    const pid_t foreground =
        command->process.terminal >= 0 ? tcgetpgrp(command->process.terminal) : -1;
    if (!command->exited)
        killpg(foreground > 1 ? foreground : command->process.pid, signal);
}

/* On macOS sbx-init can signal only a process group, and an interactive shell keeps its jobs in
 * other groups. So the shell gets SIGHUP, to pass on. Returns the time that it is given for that.
 */
static uint64_t hang_up(const struct settings *settings, const struct command *command)
{
    if (!is_portable(settings) || command->process.terminal < 0)
        return 0;
    signal_all(settings, command, SIGHUP);
    return HANG_UP_MS;
}

void commands_handle(const struct settings *settings, struct message *message)
{
    if (message->header.type == CONTROL_RUN) {
        start(settings, message);
        return;
    }
    LIST_EACH (command, &commands, struct command, link) {
        int32_t signal = 0;
        if (command->id != message->header.command)
            continue;
        if (message->header.type == CONTROL_SIGNAL &&
            message_take(message, &signal, sizeof(signal))) {
            deliver(command, signal);
        } else if (message->header.type == CONTROL_TERMINATE) {
            command->terminating = true;
            signal_all(settings, command, SIGTERM);
            signal_all(settings, command, SIGCONT);
        } else if (message->header.type == CONTROL_KILL) {
            command->terminating = true;
            command->kill_at = now_ms() + hang_up(settings, command);
        }
    }
}

static void record_usage(struct control_exit *exit, const struct rusage *usage)
{
    exit->cpu_ms = (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000 +
                   (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1000;
    exit->peak_memory = platform_peak_bytes(usage->ru_maxrss);
}

/* Returns whether any child is left. */
static bool reap(void)
{
    int status = 0;
    struct rusage usage;
    pid_t pid = 0;
    while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
        /* A child that asked to be traced by us reports its stops. */
        if (WIFSTOPPED(status))
            continue;
        LIST_EACH (command, &commands, struct command, link) {
            if (command->process.pid != pid || command->exited)
                continue;
            command->exited = true;
            command->exit.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            command->exit.code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
            record_usage(&command->exit, &usage);
        }
    }
    return pid == 0;
}

/* Forgets groups that have emptied, whose numbers the system may reuse. */
static bool check_left_behind(const struct settings *settings, int signal)
{
    bool any = false;
    for (size_t i = 0; is_portable(settings) && i < COUNT_OF(left_behind); i++) {
        if (left_behind[i] && !platform_signal(settings, left_behind[i], false, signal))
            left_behind[i] = 0;
        any |= left_behind[i] != 0;
    }
    return any;
}

static void finish(const struct settings *settings, struct command *command)
{
    struct rusage usage;
    if (!is_shared(settings) && getrusage(RUSAGE_CHILDREN, &usage) == 0)
        record_usage(&command->exit, &usage);
    control_send(CONTROL_EXITED, command->id, &command->exit, sizeof(command->exit), NULL, 0);
    for (size_t i = 0; is_portable(settings) && i < COUNT_OF(left_behind); i++) {
        if (!left_behind[i]) {
            left_behind[i] = command->process.pid;
            break;
        }
    }
    fd_close(&command->process.terminal);
    list_remove(&command->link);
    free(command);
}

static bool wants_input(const struct command *command)
{
    struct termios modes;
    if (command->process.terminal >= 0 && tcgetattr(command->process.terminal, &modes) == 0 &&
        (modes.c_lflag & (ICANON | ECHO)) != (ICANON | ECHO))
        return true;
    return platform_wants_input(command->process.pid, &command->process.input);
}

/* Looks often at first, when shells and prompts start, and rarely during a long build. */
static int check_input(struct command *command, uint64_t now)
{
    if (!command->process.watch_input)
        return -1;
    if (now >= command->check_input_at) {
        if (wants_input(command)) {
            command->process.watch_input = false;
            control_send(CONTROL_INPUT, command->id, NULL, 0, NULL, 0);
            return -1;
        }
        command->check_input_at =
            now + min_size(5 + (now - command->started_at) / 8, INPUT_CHECK_MAX_MS);
    }
    return (int)(command->check_input_at - now);
}

static bool has_remains(const struct settings *settings, const struct command *command,
                        bool children)
{
    if (is_shared(settings))
        return command->terminating && signal_all(settings, command, 0);
    return is_portable(settings) ? signal_all(settings, command, 0) : children;
}

static int advance(const struct settings *settings, struct command *command, bool children)
{
    const uint64_t now = now_ms();
    const bool hopeless = command->kill_at && now > command->kill_at + GIVE_UP_MS;
    if (command->exited && (hopeless || !has_remains(settings, command, children))) {
        command->exit.remains = children;
        finish(settings, command);
        return -1;
    }
    if (command->exited && !command->terminating && !command->kill_at)
        command->kill_at = now + LINGER_MS;
    if (command->kill_at && now >= command->kill_at)
        signal_all(settings, command, SIGKILL);
    if (command->kill_at || command->exited)
        return hopeless ? GIVE_UP_MS : TICK_MS;
    return check_input(command, now);
}

int commands_advance(const struct settings *settings)
{
    const bool children = reap();
    int soonest = -1;
    LIST_EACH (command, &commands, struct command, link) {
        const int wait = advance(settings, command, children);
        if (wait >= 0 && (soonest < 0 || wait < soonest))
            soonest = wait;
    }
    return check_left_behind(settings, 0) && soonest < 0 ? 1000 : soonest;
}

void commands_destroy(const struct settings *settings)
{
    for (const uint64_t deadline = now_ms() + GIVE_UP_MS; now_ms() < deadline; poll(NULL, 0, 1)) {
        bool any = check_left_behind(settings, SIGKILL);
        any |= reap();
        if (is_portable(settings)) {
            LIST_EACH (command, &commands, struct command, link)
                any |= signal_all(settings, command, SIGKILL);
        } else if (any) {
            platform_signal(settings, 0, true, SIGKILL);
        }
        if (!any)
            return;
    }
}
