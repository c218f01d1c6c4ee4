/* Makes every connect() on behalf of the command, with a copy of its address and a duplicate of its
 * socket. Checking the address and then letting the call continue would be unsafe: another thread
 * of the command could change either in between. */
#include "daemon/init/linux/broker.h"
#include "daemon/init/linux/memory.h"
#include "daemon/init/linux/owner.h"
#include "daemon/init/linux/tree.h"
#include "src/base/path.h"
#include "src/os/fd.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define CHECK_EVERY_MS 20
/* The kernel's own code for "run the signal handler, then restart or give EINTR". */
#define ERESTARTSYS 512
#define PIDFD_OF_THREAD O_EXCL
#define DNS_PORT 53
#define TARGET_SIZE (INET6_ADDRSTRLEN + 16)

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
        struct sockaddr_storage storage;
    };
    socklen_t length;
};

static int duplicate_socket(const struct intercepted *call)
{
    const pid_t thread = (pid_t)call->notice.pid;
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, thread, PIDFD_OF_THREAD);
    char status[1024];
    if (pidfd < 0 && tree_read(thread, "status", status, sizeof(status)))
        pidfd = (int)syscall(SYS_pidfd_open, (pid_t)tree_field(status, "\nTgid:", 10), 0);
    return pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, (int)call->notice.data.args[0], 0);
}

/* 0, or what the caller's connect() must fail with so that it can take a signal. */
static int interruption(const struct intercepted *call)
{
    char status[4096];
    if (!broker_pending(call) ||
        !tree_read((pid_t)call->notice.pid, "status", status, sizeof(status)))
        return EINTR;
    const unsigned long long open = ~tree_field(status, "\nSigBlk:", 16);
    if (tree_field(status, "\nSigPnd:", 16) & open)
        return ERESTARTSYS;
    /* A signal for the whole process goes to its first thread, if that accepts it. */
    const bool first = tree_field(status, "\nTgid:", 10) == call->notice.pid;
    if (!(tree_field(status, "\nShdPnd:", 16) & open))
        return 0;
    return first && tree_field(status, "\nThreads:", 10) == 1 ? ERESTARTSYS : first ? EINTR : 0;
}

static void on_tick(int signal)
{
    (void)signal;
}

static bool start_ticking(timer_t *timer)
{
    const struct timespec period = {.tv_nsec = CHECK_EVERY_MS * 1000000L};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_tick}, NULL);
    if (timer_create(CLOCK_MONOTONIC, &event, timer) != 0)
        return false;
    timer_settime(*timer, 0, &(struct itimerspec){period, period}, NULL);
    return true;
}

/* Blocks for the caller, waking now and then to see whether it has died or has a signal. */
static int connect_blocking(const struct intercepted *call, int fd, const struct address *address)
{
    struct timeval send_timeout = {0};
    getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &send_timeout, &(socklen_t){sizeof(send_timeout)});
    const long limit_ms = send_timeout.tv_sec * 1000 + (send_timeout.tv_usec + 999) / 1000;
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, SIGURG);
    timer_t timer;
    if (!start_ticking(&timer))
        return EAGAIN;

    int error = 0;
    pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
    for (long waited = CHECK_EVERY_MS;; waited += CHECK_EVERY_MS) {
        error = connect(fd, &address->any, address->length) == 0 ? 0 : errno;
        if (error != EINTR || (error = interruption(call)))
            break;
        if (limit_ms > 0 && waited >= limit_ms) {
            error = address->any.sa_family == AF_UNIX ? EAGAIN : EINPROGRESS;
            break;
        }
    }
    pthread_sigmask(SIG_BLOCK, &tick, NULL);
    timer_delete(timer);
    return error;
}

static int dial(const struct intercepted *call, int fd, const struct address *address)
{
    if (fcntl(fd, F_GETFL) & O_NONBLOCK)
        return connect(fd, &address->any, address->length) == 0 ? 0 : errno;
    /* At the process cap there may be no spare thread; other callers then wait their turn. */
    const bool left = broker_begin_blocking();
    const int error = connect_blocking(call, fd, address);
    if (left)
        broker_end_blocking();
    return error;
}

static bool on_host_network(const struct intercepted *call)
{
    return call->settings->config.flags & CONTROL_HOST_NETWORK;
}

static bool is_granted(const struct intercepted *call, const char *path)
{
    for (char *const *granted = call->settings->sockets; *granted; granted++)
        if (path_within(path, *granted))
            return true;
    return false;
}

/* Whether nothing listens on the socket file. Programs rely on ECONNREFUSED to know that they may
 * remove a dead server's socket. The probe is already connected, so its connect() always fails and
 * never reaches a live server; only the errno differs. */
static bool is_stale(const struct address *address)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0)
        return false;
    const bool stale =
        connect(pair[0], &address->any, address->length) != 0 && errno == ECONNREFUSED;
    close(pair[0]);
    close(pair[1]);
    return stale;
}

static int connect_path(const struct intercepted *call, int fd, int type,
                        const struct address *given)
{
    char name[sizeof(given->local.sun_path) + 1] = {0};
    char path[PATH_MAX];
    memcpy(name, given->local.sun_path, given->length - offsetof(struct sockaddr_un, sun_path));
    if (!broker_path(call, AT_FDCWD, name, path, sizeof(path)))
        return ENAMETOOLONG;
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0 || !broker_path_of(file, path, sizeof(path)))
        return errno;

    struct address pinned = {.local.sun_family = AF_UNIX, .length = sizeof(pinned.local)};
    snprintf(pinned.local.sun_path, sizeof(pinned.local.sun_path), "/proc/self/fd/%d", file);
    if (is_granted(call, path) || owner_of_file(call->settings, type, file))
        return dial(call, fd, &pinned);
    if (is_stale(&pinned))
        return ECONNREFUSED;
    /* A server in the sandbox may have bound it since the check above. */
    if (owner_of_file(call->settings, type, file))
        return dial(call, fd, &pinned);
    broker_denied(call, DENIAL_HOST_SOCKET, path);
    return EACCES;
}

static int connect_abstract(const struct intercepted *call, int fd, int type,
                            const struct address *address)
{
    const size_t length = address->length - offsetof(struct sockaddr_un, sun_path);
    const bool ours = !on_host_network(call) ||
                      owner_of_abstract(call->settings, type, address->local.sun_path, length);
    const int error = ours ? dial(call, fd, address) : ECONNREFUSED;

    char target[sizeof(address->local.sun_path) + 1] = "@";
    memcpy(target + 1, address->local.sun_path + 1, length - 1);
    if (error == ECONNREFUSED)
        broker_denied(call, DENIAL_ABSTRACT_SOCKET, target);
    else if (error == 0)
        broker_allowed(call, DENIAL_ABSTRACT_SOCKET, target);
    return error;
}

static unsigned port_of(const struct address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->four.sin_port
                                                   : address->six.sin6_port);
}

static const char *format_target(const struct address *address, char target[TARGET_SIZE])
{
    const bool four = address->any.sa_family == AF_INET;
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(address->any.sa_family,
              four ? (const void *)&address->four.sin_addr : &address->six.sin6_addr, host,
              sizeof(host));
    snprintf(target, TARGET_SIZE, four ? "%s:%u" : "[%s]:%u", host, port_of(address));
    return target;
}

/* The network namespace has no route out, so the kernel has already refused. This only reports it.
 */
static void report_internet(const struct intercepted *call, int fd, const struct address *address,
                            int error)
{
    const unsigned port = port_of(address);
    char target[TARGET_SIZE];
    if (port == 0)
        return;
    if (error == ENETUNREACH || error == EADDRNOTAVAIL) {
        broker_denied(call, DENIAL_ADDRESS, format_target(address, target));
        return;
    }
    /* Loopback answers at once, even to a non-blocking socket. */
    struct pollfd state = {.fd = fd};
    snprintf(target, sizeof(target), "localhost:%u", port);
    if (error == ECONNREFUSED || (error == EINPROGRESS && poll(&state, 1, 0) > 0))
        broker_denied(call, DENIAL_LOOPBACK, target);
    else if (error == 0 || error == EINPROGRESS)
        broker_allowed(call, DENIAL_LOOPBACK, target);
}

int broker_connect(const struct intercepted *call)
{
    AUTO_CLOSE int fd = duplicate_socket(call);
    if (fd < 0)
        return errno == EBADF ? EBADF : EACCES;
    struct address address = {.storage = {0}, .length = (socklen_t)call->notice.data.args[2]};
    if (address.length > sizeof(address.storage))
        return EINVAL;
    if (memory_read((pid_t)call->notice.pid, call->notice.data.args[1], &address.storage,
                    address.length) != (ssize_t)address.length)
        return EFAULT;
    if (!broker_pending(call))
        return EINTR;

    const sa_family_t family = address.any.sa_family;
    if (family == AF_UNIX) {
        if (address.length <= offsetof(struct sockaddr_un, sun_path) ||
            address.length > sizeof(address.local))
            return EINVAL;
        int type = 0;
        if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) != 0)
            return errno;
        return address.local.sun_path[0] ? connect_path(call, fd, type, &address)
                                         : connect_abstract(call, fd, type, &address);
    }
    const bool isolated = (family == AF_INET || family == AF_INET6) && !on_host_network(call);
    char server[TARGET_SIZE];
    if (isolated && port_of(&address) == DNS_PORT &&
        broker_take_lookup(call, fd, format_target(&address, server)))
        return 0;
    const int error = dial(call, fd, &address);
    if (isolated)
        report_internet(call, fd, &address, error);
    return error;
}
