/* Spawns programs with clean descriptors and signals. */
#include "src/os/spawn.h"

#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define CLOSE_THE_REST POSIX_SPAWN_CLOEXEC_DEFAULT
#else
#define CLOSE_THE_REST 0
#endif

#define EXIT_CHECK_MS 2

/* `fds` become descriptors 1 to 4, except any that is -1. `directory` may be NULL. */
static pid_t spawn(char *const *argv, char *const *env, const char *directory, const int fds[4])
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    if ((errno = posix_spawn_file_actions_init(&actions)))
        return -1;
    pid_t pid = -1;
    int error = posix_spawnattr_init(&attributes);
    if (!error) {
        posix_spawnattr_setsigmask(&attributes, &none);
        posix_spawnattr_setsigdefault(&attributes, &all);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                                  POSIX_SPAWN_SETSIGDEF | CLOSE_THE_REST);
        bool arranged =
            posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ==
                0 &&
            (!directory || posix_spawn_file_actions_addchdir_np(&actions, directory) == 0);
        for (int i = 0; arranged && i < 4; i++)
            arranged = fds[i] < 0 || posix_spawn_file_actions_adddup2(&actions, fds[i], i + 1) == 0;
        error = arranged ? posix_spawn(&pid, argv[0], &actions, &attributes, argv, env) : ENOMEM;
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    return error ? -1 : pid;
}

pid_t spawn_supervisor(char *const *argv, int control, int diagnostics, int extra)
{
    return spawn(argv, (char *const[]){NULL}, NULL,
                 (const int[]){diagnostics, diagnostics, control, extra});
}

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* Waits for the exit and not for the end of the pipe, which the program's children may hold. It is
 * left unreaped, so that its pid stays safe to signal. Returns 0 or an errno. */
static int collect(pid_t pid, int output, uint64_t deadline, size_t limit,
                   const atomic_bool *cancelled, struct buf *out)
{
    struct pollfd waiting = {.fd = output, .events = POLLIN};
    while (now_ms() < deadline) {
        if (*cancelled)
            return ECANCELED;
        siginfo_t exit = {0};
        if (waitid(P_PID, (id_t)pid, &exit, WEXITED | WNOHANG | WNOWAIT) != 0)
            return errno;
        const int ready = poll(&waiting, 1, exit.si_pid ? 0 : EXIT_CHECK_MS);
        if (ready == 0 && exit.si_pid)
            return 0;
        char chunk[4096];
        const ssize_t got = ready > 0 ? read(output, chunk, sizeof(chunk)) : -1;
        if (got == 0)
            waiting.fd = -1;
        if (got > 0)
            buf_append(out, chunk, (size_t)got);
        if (out->length > limit)
            return EFBIG;
    }
    return ETIMEDOUT;
}

int spawn_for_output(char *const *argv, char *const *env, uint64_t timeout_ms, size_t limit,
                     const atomic_bool *cancelled, struct buf *out)
{
    int ends[2];
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0 || !fd_pipe(ends))
        return -1;
    AUTO_CLOSE int output = ends[0];
    const pid_t pid = spawn(argv, env, "/", (const int[]){ends[1], nowhere, -1, -1});
    fd_close(&ends[1]);
    if (pid < 0)
        return -1;
    const int error = collect(pid, output, now_ms() + timeout_ms, limit, cancelled, out);
    int status = -1;
    killpg(pid, SIGKILL);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    errno = error;
    return error ? -1 : status;
}
