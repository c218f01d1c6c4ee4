/* With -Djitter=true, the programs and the integration tests stall at random around the calls by
 * which they wait for one another, as they would on a very busy machine. */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/socket.h>
#include <time.h>

#define ONE_IN 6
#define CREDIT_MS 500 /* beyond this, a process stalls for at most a third of its life */

static void stall(void)
{
    static _Atomic int64_t born_ms, stalled_ms;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    atomic_compare_exchange_strong(&born_ms, &(int64_t){0}, now_ms);
    const uint64_t dice = (uint64_t)now.tv_nsec * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    if (dice % ONE_IN != 0 || stalled_ms > CREDIT_MS + (now_ms - born_ms) / 3)
        return;
    const long ms = (long)((dice >> 16) % ((dice >> 8) % 8 == 0 ? 250 : 40));
    const int saved = errno;
    stalled_ms += ms;
    nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL);
    errno = saved;
}

/* meson.build has the linker send each of these calls here. */
#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        stall();                                                                                   \
        const type result = __real_##name arguments;                                               \
        stall();                                                                                   \
        return result;                                                                             \
    }

WRAP(int, kill, (pid_t pid, int signal), (pid, signal))
WRAP(int, poll, (struct pollfd watched[], nfds_t count, int ms), (watched, count, ms))
WRAP(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
WRAP(int, rmdir, (const char *path), (path))
WRAP(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags))
WRAP(pid_t, waitpid, (pid_t pid, int *status, int options), (pid, status, options))
WRAP(ssize_t, write, (int fd, const void *data, size_t length), (fd, data, length))
