/* Makes every connect() on behalf of the command, with a copy of its address and a duplicate of its
 * socket. Checking the address and then letting the call continue would be unsafe: another thread
 * of the command could change either in between. */
#include "daemon/init/linux/broker.h"
#include "daemon/init/linux/divert.h"
#include "daemon/init/linux/lookup.h"
#include "daemon/init/linux/memory.h"
#include "daemon/init/linux/owner.h"
#include "src/base/path.h"
#include "src/net/dns.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

struct socket_name {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
        struct sockaddr_storage storage;
    };
    socklen_t length;
};

static void on_tick(int signal)
{
    (void)signal;
}

static bool start_ticking(timer_t *timer)
{
    const struct timespec period = {.tv_nsec = BROKER_CHECK_MS * 1000000L};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_tick}, NULL);
    if (timer_create(CLOCK_MONOTONIC, &event, timer) != 0)
        return false;
    timer_settime(*timer, 0, &(struct itimerspec){period, period}, NULL);
    return true;
}

/* Blocks for the caller, waking now and then to see whether it has died or has a signal. */
static int connect_blocking(const struct intercepted *call, int fd,
                            const struct socket_name *address)
{
    const long limit_ms = broker_send_timeout_ms(fd);
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, SIGURG);
    timer_t timer;
    if (!start_ticking(&timer))
        return EAGAIN;

    int error = 0;
    pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
    for (long waited = BROKER_CHECK_MS;; waited += BROKER_CHECK_MS) {
        error = connect(fd, &address->any, address->length) == 0 ? 0 : errno;
        if (error != EINTR || (error = broker_interruption(call)))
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

static int dial(const struct intercepted *call, int fd, const struct socket_name *address)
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
static bool is_stale(const struct socket_name *address)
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
                        const struct socket_name *given)
{
    char name[sizeof(given->local.sun_path) + 1] = {0};
    char path[PATH_MAX];
    memcpy(name, given->local.sun_path, given->length - offsetof(struct sockaddr_un, sun_path));
    if (!broker_path(call, AT_FDCWD, name, path, sizeof(path)))
        return ENAMETOOLONG;
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0 || !broker_path_of(file, path, sizeof(path)))
        return errno;

    struct socket_name pinned = {.local.sun_family = AF_UNIX, .length = sizeof(pinned.local)};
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
                            const struct socket_name *address)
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

/* Loopback answers at once, even to a non-blocking socket. */
static bool was_refused(int fd, int error)
{
    return error == ECONNREFUSED ||
           (error == EINPROGRESS && poll(&(struct pollfd){.fd = fd}, 1, 0) > 0);
}

/* The network namespace has no route out, so the kernel has already refused. This only reports it.
 */
static void report_internet(const struct intercepted *call, int fd, const struct endpoint *wanted,
                            int error)
{
    const bool stream = broker_socket_option(fd, SO_TYPE) == SOCK_STREAM;
    char target[ENDPOINT_TEXT_SIZE];
    /* Resolvers connect a UDP socket to each address that they got, only to sort them. */
    if (wanted->port == 0 || (!stream && direct_is_invented(&wanted->address)))
        return;
    if (error == ENETUNREACH || error == EADDRNOTAVAIL) {
        endpoint_format(wanted, target);
        broker_denied(call, stream ? DENIAL_ADDRESS : DENIAL_DATAGRAM, target);
        return;
    }
    snprintf(target, sizeof(target), "localhost:%u", wanted->port);
    if (was_refused(fd, error))
        broker_denied(call, DENIAL_LOOPBACK, target);
    else if (error == 0 || error == EINPROGRESS)
        broker_allowed(call, DENIAL_LOOPBACK, target);
}

/* For a sandbox with a network namespace of its own. */
static int connect_internet(const struct intercepted *call, int fd,
                            const struct socket_name *address)
{
    const bool four = address->any.sa_family == AF_INET;
    struct address host;
    address_from_socket(&address->any, &host);
    const struct endpoint wanted =
        endpoint_from_address(&host, ntohs(four ? address->four.sin_port : address->six.sin6_port));
    const bool well_formed =
        broker_socket_option(fd, SO_DOMAIN) == address->any.sa_family &&
        address->length >=
            (four ? sizeof(address->four) : offsetof(struct sockaddr_in6, sin6_scope_id));
    const int protocol = well_formed ? broker_socket_option(fd, SO_PROTOCOL) : -1;
    const bool tcp = protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP;
    const bool local = address_classify(&host) == ADDRESS_LOOPBACK;

    if (wanted.port == DNS_PORT && protocol == IPPROTO_UDP)
        return lookup_connect_datagrams(call, fd);
    if (wanted.port == DNS_PORT && tcp && local &&
        !(call->settings->config.flags & CONTROL_PORT_53_USED))
        return lookup_connect_stream(call, fd);
    if (wanted.port != 0 && tcp && !local && divert_has_proxy())
        return divert_connect(call, fd, &wanted);
    const int error = dial(call, fd, address);
    /* A granted loopback address means the host's, unless a server in the sandbox has it. */
    if (tcp && wanted.port != 0 && was_refused(fd, error) &&
        divert_look_up(&wanted).verdict == DIRECT_FOUND) {
        divert_disconnect(fd);
        return divert_connect(call, fd, &wanted);
    }
    report_internet(call, fd, &wanted, error);
    return error;
}

int broker_connect(const struct intercepted *call)
{
    AUTO_CLOSE int fd = broker_duplicate_socket(call);
    if (fd < 0)
        return errno == EBADF ? EBADF : EACCES;
    struct socket_name address = {.storage = {0}, .length = (socklen_t)call->notice.data.args[2]};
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
    return isolated ? connect_internet(call, fd, &address) : dial(call, fd, &address);
}
