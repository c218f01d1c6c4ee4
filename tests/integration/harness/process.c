#include "tests/integration/harness/process.h"

#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
    struct process *next;
    const char *command;
    pid_t pid;
    bool ended;
    int status;
    int fds[3];            /* our ends of its standard streams, or -1 */
    struct buf streams[3]; /* what it printed, by descriptor */
};

static struct process *processes;

static const char *join(const char *const *argv)
{
    AUTO_BUF struct buf line = {0};
    for (size_t i = 0; argv[i]; i++)
        buf_printf(&line, "%s%s", i > 0 ? " " : "", argv[i]);
    return fmt("%s", buf_text(&line));
}

_Noreturn static void become(const struct process_options *options, const int streams[3])
{
    setsid();
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    for (int fd = 0; fd < 3; fd++)
        dup2(streams[fd], fd);
    for (const char *const *entry = options->env; entry && *entry; entry++) {
        if (strchr(*entry, '='))
            putenv((char *)*entry);
        else
            unsetenv(*entry);
    }
    if (!options->cwd || chdir(options->cwd) == 0) {
        if (options->hook)
            options->hook();
        execvp(options->argv[0], (char *const *)options->argv);
    }
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", options->argv[0], strerror(errno));
    _exit(127);
}

/* Returns the child's end of standard stream `fd`, and sets ours. */
static int open_stream(const struct process_options *options, int fd, int *ours)
{
    *ours = -1;
    if (fd == STDIN_FILENO && !options->open_stdin)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fd != STDIN_FILENO && options->log)
        return open(options->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    int ends[2];
    if (!fd_pipe(ends))
        return -1;
    *ours = ends[fd == STDIN_FILENO];
    fd_set_nonblocking(*ours);
    return ends[fd != STDIN_FILENO];
}

struct process *process_spawn(struct process_options options)
{
    struct process *process = keep(calloc(1, sizeof(*process)));
    process->command = join(options.argv);
    int streams[3];
    for (int fd = 0; fd < 3; fd++) {
        streams[fd] = open_stream(&options, fd, &process->fds[fd]);
        REQUIRE(streams[fd] >= 0, "no stream for %s: %s", process->command, strerror(errno));
    }
    process->pid = fork();
    REQUIRE(process->pid >= 0, "cannot fork: %s", strerror(errno));
    if (process->pid == 0)
        become(&options, streams);
    for (int fd = 0; fd < 3; fd++)
        close(streams[fd]);
    process->next = processes;
    processes = process;
    return process;
}

pid_t process_pid(const struct process *process)
{
    return process->pid;
}

bool process_running(struct process *process)
{
    if (!process->ended)
        process->ended = waitpid(process->pid, &process->status, WNOHANG) == process->pid;
    return !process->ended;
}

static struct run outcome(const struct process *process)
{
    const int status = process->status;
    return (struct run){
        .command = process->command,
        .exit_code = process->ended && WIFEXITED(status) ? WEXITSTATUS(status) : -1,
        .signal = process->ended && WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .out = buf_text(&process->streams[STDOUT_FILENO]),
        .out_length = process->streams[STDOUT_FILENO].length,
        .err = buf_text(&process->streams[STDERR_FILENO]),
        .err_length = process->streams[STDERR_FILENO].length,
    };
}

static bool printing(const struct process *process)
{
    return process->fds[STDOUT_FILENO] >= 0 || process->fds[STDERR_FILENO] >= 0;
}

/* Collects output until some arrives or, with `writing`, stdin has room. */
static void pump(struct process *process, bool writing, int64_t deadline)
{
    struct pollfd polled[] = {{.fd = writing ? process->fds[0] : -1, .events = POLLOUT},
                              {.fd = process->fds[1], .events = POLLIN},
                              {.fd = process->fds[2], .events = POLLIN}};
    REQUIRE(now_ms() < deadline, "gave up waiting for %s", describe(outcome(process)));
    poll(polled, COUNT_OF(polled), ms_until(deadline));
    for (int fd = 1; fd < 3; fd++) {
        if (!polled[fd].revents)
            continue;
        char chunk[64 * KIB];
        const ssize_t got = read(process->fds[fd], chunk, sizeof(chunk));
        if (got > 0)
            buf_append(&process->streams[fd], chunk, (size_t)got);
        else if (got == 0)
            fd_close(&process->fds[fd]);
    }
}

void process_write(struct process *process, const char *text)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    for (size_t left = strlen(text); left > 0;) {
        const ssize_t written = write(process->fds[STDIN_FILENO], text, left);
        if (written >= 0) {
            text += written;
            left -= (size_t)written;
            continue;
        }
        REQUIRE(errno == EAGAIN, "cannot write to %s", describe(outcome(process)));
        pump(process, true, deadline);
    }
}

const char *process_await(struct process *process, const char *part)
{
    for (const int64_t deadline = now_ms() + PATIENCE_MS;; pump(process, false, deadline)) {
        for (int fd = 1; fd < 3; fd++)
            if (strstr(buf_text(&process->streams[fd]), part))
                return fmt("%s", buf_text(&process->streams[fd]));
        REQUIRE(printing(process), "no \"%s\" from %s", part, describe(outcome(process)));
    }
}

bool sanitizer_reported(const char *text)
{
    return strstr(text, "Sanitizer:") || strstr(text, ": runtime error: ");
}

struct run process_finish(struct process *process)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    fd_close(&process->fds[STDIN_FILENO]);
    while (printing(process))
        pump(process, false, deadline);
    for (; process_running(process); pause_ms(1))
        REQUIRE(now_ms() < deadline, "gave up waiting for %s", describe(outcome(process)));

    /* Tests also run sanitized programs of their own, whose reports they expect. */
    const struct run run = outcome(process);
    const bool ours = strstr(run.err, "../client/") || strstr(run.err, "../daemon/") ||
                      strstr(run.err, "../src/") || strstr(run.err, "../proto/");
    REQUIRE(!(ours && sanitizer_reported(run.err)), "a sanitizer reported on %s", describe(run));
    return run;
}

struct run unconfined(const char *command)
{
    return program("bash", "-c", command);
}

const char *sh(const char *command)
{
    const struct run run = unconfined(command);
    REQUIRE(run.exit_code == 0, "set-up failed: %s", describe(run));
    return run.out;
}

static size_t count_processes(const char *prefix, pid_t *last)
{
    size_t count = 0;
    for (const pid_t *pid = system_processes(); *pid; pid++) {
        if (*pid != getpid() && fixture_owns(*pid) && system_alive(*pid) &&
            text_starts_with(system_command_line(*pid), prefix)) {
            *last = *pid;
            count++;
        }
    }
    return count;
}

size_t survivors(const char *prefix)
{
    return count_processes(prefix, &(pid_t){0});
}

pid_t find_process(const char *prefix)
{
    pid_t pid = 0;
    count_processes(prefix, &pid);
    return pid;
}

pid_t supervisor_of(const char *command)
{
    WAIT_FOR(survivors(command) == 1);
    const pid_t supervisor = system_parent(find_process(command));
    ck_assert(fixture_owns(supervisor));
    return supervisor;
}

void processes_release(void)
{
    for (; processes; processes = processes->next)
        for (int fd = 0; fd < 3; fd++)
            buf_free(&processes->streams[fd]);
}
