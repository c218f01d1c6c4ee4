/* Runs the agent, passing on signals, stops and its exit status. */
#include "client/agent/child.h"

#include "client/ctl/signals.h"
#include "client/ctl/system.h"
#include "src/base/path.h"
#include "src/os/dirs.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_SIGNAL_BASE = 128 };

char *child_find(const char *name)
{
    const char *search = getenv("PATH");
    AUTO_FREE char *list = strdup(search ? search : "/usr/bin:/bin");
    char *rest = list;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = path_join(*directory ? directory : ".", name);
        struct stat info;
        if (path && stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0)
            return dirs_absolute(path);
    }
    return NULL;
}

static void forward_signals(pid_t child)
{
    /* What the terminal sends reaches the whole group, but a hang-up only the session's leader. */
    for (struct caught_signal caught; signals_next(&caught);)
        if (caught.number != SIGCHLD && (!caught.from_terminal || caught.number == SIGHUP))
            kill(child, caught.number);
}

bool child_run(const char *program, char *const *argv, char *const *env, int *status,
               struct error *err)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD, 0};
    signal(SIGCHLD, SIG_DFL);
    const int signals = signals_catch(caught);
    pid_t child = -1;
    const int failure = signals < 0 ? errno : posix_spawn(&child, program, NULL, NULL, argv, env);
    if (failure)
        return error_set(err, ERROR_EXECUTION, "cannot start %s: %s", program, strerror(failure));
    for (;;) {
        forward_signals(child);
        const pid_t changed = waitpid(child, status, WNOHANG | WUNTRACED);
        if (changed < 0)
            return error_set(err, ERROR_EXECUTION, "cannot wait for %s: %s", program,
                             strerror(errno));
        if (changed == 0) {
            system_poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, -1);
        } else if (WIFSTOPPED(*status)) {
            raise(SIGSTOP);
            kill(child, SIGCONT);
        } else {
            return true;
        }
    }
}

int child_exit_status(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signals_raise_default(WTERMSIG(status));
    return EXIT_SIGNAL_BASE + WTERMSIG(status);
}
