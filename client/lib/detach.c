/* Starts a detached program by forking twice. The caller may have threads, so after fork() this
 * makes only async-signal-safe calls. */
#include "client/lib/detach.h"

#include "src/os/fd.h"
#include "src/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/syscall.h>
#endif

enum { REPORT_FD = 3, CHECK_MS = 2, EXIT_CANNOT_RUN = 127, OPEN_FILES_USUAL = 524288 };

static void close_from(int first, int limit)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    for (int fd = first; fd < limit; fd++)
        close(fd);
}

/* Leaves /dev/null as stdin and stdout, `log` as stderr, and `report`. Either may start out as
 * one of the descriptors that are replaced. */
static bool arrange_descriptors(int log, int report, int limit)
{
    log = fcntl(log, F_DUPFD, REPORT_FD + 1);
    report = fcntl(report, F_DUPFD, REPORT_FD + 1);
    const int null = open("/dev/null", O_RDWR);
    if (dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0 || dup2(report, REPORT_FD) < 0)
        return false;
    close_from(REPORT_FD + 1, limit);
    return true;
}

static void reset_signals(void)
{
    const struct sigaction standard = {.sa_handler = SIG_DFL};
    for (int signal = 1; signal < NSIG; signal++)
        sigaction(signal, &standard, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The program outlives its caller and serves others, so it keeps none of the caller's settings that
 * it can shed. The hard limit on descriptors has no "unlimited". */
static void reset_process(void)
{
    struct process_state state = process_defaults();
    const uint64_t files = process_limit(RESOURCE_NOFILE).hard;
    state.limits[RESOURCE_NOFILE].hard = files > OPEN_FILES_USUAL ? files : OPEN_FILES_USUAL;
    process_adopt(&state);
}

static _Noreturn void run_program(char *const *argv, char *const *env)
{
    close(REPORT_FD);
    reset_process();
    if (setsid() >= 0 && chdir("/") == 0)
        execve(argv[0], argv, env);
    _exit(EXIT_CANNOT_RUN);
}

static _Noreturn void intermediate(char *const *argv, char *const *env)
{
    reset_signals();
    const pid_t program = fork();
    if (program == 0)
        run_program(argv, env);
    int status = EXIT_CANNOT_RUN << 8;
    while (program > 0 && waitpid(program, &status, WNOHANG) == 0)
        if (poll(&(struct pollfd){.fd = REPORT_FD, .events = POLLIN}, 1, CHECK_MS) > 0)
            _exit(0);
    _exit(write(REPORT_FD, &status, sizeof(status)) < 0);
}

bool detach_start(char *const *argv, char *const *env, int log, struct detached *child)
{
    int ends[2];
    if (!fd_socketpair(ends))
        return false;
    const int limit = getdtablesize();

    /* The caller's handlers must not run in the child. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = fork();
    if (pid == 0) {
        if (!arrange_descriptors(log, ends[1], limit))
            _exit(EXIT_CANNOT_RUN);
        intermediate(argv, env);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    fd_close(&ends[1]);
    if (pid < 0)
        fd_close(&ends[0]);
    *child = (struct detached){.intermediate = pid, .report = ends[0]};
    return pid > 0;
}

int detach_finish(struct detached *child)
{
    shutdown(child->report, SHUT_WR);
    while (waitpid(child->intermediate, NULL, 0) < 0 && errno == EINTR)
        continue;
    int status = -1;
    if (recv(child->report, &status, sizeof(status), MSG_DONTWAIT) != sizeof(status))
        status = -1;
    fd_close(&child->report);
    return status;
}
