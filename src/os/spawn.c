/* Spawns a sandbox's first process with a clean environment, descriptors and signals. */
#include "src/os/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <unistd.h>

#ifdef __APPLE__
#define CLOSE_THE_REST POSIX_SPAWN_CLOEXEC_DEFAULT
#else
#define CLOSE_THE_REST 0
#endif

pid_t spawn_supervisor(char *const *argv, int control, int diagnostics, int extra)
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
        const bool arranged =
            posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ==
                0 &&
            posix_spawn_file_actions_adddup2(&actions, diagnostics, STDOUT_FILENO) == 0 &&
            posix_spawn_file_actions_adddup2(&actions, diagnostics, STDERR_FILENO) == 0 &&
            posix_spawn_file_actions_adddup2(&actions, control, 3) == 0 &&
            (extra < 0 || posix_spawn_file_actions_adddup2(&actions, extra, 4) == 0);
        error = arranged
                    ? posix_spawn(&pid, argv[0], &actions, &attributes, argv, (char *const[]){NULL})
                    : ENOMEM;
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    return error ? -1 : pid;
}
