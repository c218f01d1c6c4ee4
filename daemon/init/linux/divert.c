/* Connects the command's own socket to the proxy, names the wanted host on it, and takes the
 * proxy's one-byte reply before the command can. The proxy applies every rule. */
#include "daemon/init/linux/divert.h"

#include "daemon/init/linux/memory.h"
#include "src/net/socks.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

/* The proxy gives up on a host sooner than this. */
#define PROXY_WAIT_MS 60000
#define LOOKUP_WAIT_SECONDS 5

struct peer {
    uint64_t cookie; /* the socket's, which the kernel never uses again */
    struct address address;
    uint16_t port;
};

static _Atomic uint16_t proxy_port;

/* By local port, which no two connections to the proxy from one address share. */
static struct peer *peers;
static pthread_mutex_t peers_lock = PTHREAD_MUTEX_INITIALIZER;

void divert_set_proxy(uint16_t port)
{
    proxy_port = port;
}

bool divert_has_proxy(void)
{
    return proxy_port != 0;
}

/* The address in the form that a socket of the family takes. */
static socklen_t to_family(int family, const struct address *address, uint16_t port,
                           struct sockaddr_storage *to)
{
    if (family == AF_INET)
        return address_to_socket(address, port, to);
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&six.sin6_addr, address->bytes, sizeof(address->bytes));
    memcpy(to, &six, sizeof(six));
    return sizeof(six);
}

int divert_to_loopback(int fd, uint16_t port)
{
    const int family = broker_socket_option(fd, SO_DOMAIN);
    int only_six = 0;
    if (family == AF_INET6)
        getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only_six, &(socklen_t){sizeof(only_six)});
    struct sockaddr_storage to;
    const socklen_t size = to_family(family, &address_loopbacks[only_six != 0], port, &to);
    return connect(fd, (struct sockaddr *)&to, size) == 0 ? 0 : errno;
}

uint16_t divert_local_port(int fd)
{
    /* Both families keep the port in the same place. */
    struct sockaddr_in6 local = {0};
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof(local)});
    return ntohs(local.sin6_port);
}

static bool send_request(int fd, enum direct_request kind, const struct endpoint *target)
{
    AUTO_BUF struct buf request = {0};
    buf_putc(&request, (char)kind);
    socks_write_connect(&request, target);
    return !request.failed && send(fd, request.data, request.length, MSG_DONTWAIT | MSG_NOSIGNAL) ==
                                  (ssize_t)request.length;
}

struct direct_answer divert_look_up(const struct endpoint *name)
{
    struct direct_answer answer = {.verdict = DIRECT_NOT_GRANTED};
    if (!proxy_port)
        return answer;
    struct endpoint target = *name;
    if (!target.port)
        target.port = 1; /* a request must have one */
    const struct timeval limit = {.tv_sec = LOOKUP_WAIT_SECONDS};
    AUTO_CLOSE int fd = fd_socket(AF_INET, SOCK_STREAM);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) != 0 ||
        divert_to_loopback(fd, proxy_port) != 0 || !send_request(fd, DIRECT_LOOK_UP, &target) ||
        recv(fd, &answer, sizeof(answer), MSG_WAITALL) != sizeof(answer))
        answer.verdict = DIRECT_FAILED;
    return answer;
}

static uint64_t cookie_of(int fd)
{
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

/* A connection from ::1 can have the port of one from 127.0.0.1, so each port has two entries. */
static struct peer *peer_of(int fd)
{
    struct sockaddr_in6 local = {0};
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof(local)});
    const bool six = local.sin6_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&local.sin6_addr);
    return &peers[2 * ntohs(local.sin6_port) + six];
}

static void remember(int fd, const struct endpoint *target)
{
    pthread_mutex_lock(&peers_lock);
    if (peers || (peers = calloc(2 * ((size_t)UINT16_MAX + 1), sizeof(*peers))))
        *peer_of(fd) = (struct peer){cookie_of(fd), target->address, target->port};
    pthread_mutex_unlock(&peers_lock);
}

bool divert_peer_name(const struct intercepted *call, int *error)
{
    AUTO_CLOSE int fd = broker_duplicate_socket(call);
    struct sockaddr_in6 real = {0};
    if (fd < 0 || getpeername(fd, (struct sockaddr *)&real, &(socklen_t){sizeof(real)}) != 0 ||
        (real.sin6_family != AF_INET && real.sin6_family != AF_INET6))
        return false;
    pthread_mutex_lock(&peers_lock);
    const struct peer peer = peers ? *peer_of(fd) : (struct peer){0};
    pthread_mutex_unlock(&peers_lock);
    if (!peer.cookie || peer.cookie != cookie_of(fd))
        return false;

    const pid_t pid = (pid_t)call->notice.pid;
    const __u64 *args = call->notice.data.args;
    struct sockaddr_storage name;
    socklen_t size = to_family(real.sin6_family, &peer.address, peer.port, &name);
    socklen_t room = 0;
    const bool copied = memory_read(pid, args[2], &room, sizeof(room)) == sizeof(room) &&
                        broker_pending(call) &&
                        memory_write(pid, args[1], &name, min_size(room, size)) &&
                        memory_write(pid, args[2], &size, sizeof(size));
    *error = copied ? 0 : EFAULT;
    return true;
}

/* EINTR says that an impatient caller has a signal or has run out of time. */
static int await(const struct intercepted *call, int fd, short event, bool impatient)
{
    const long limit_ms = impatient ? broker_send_timeout_ms(fd) : 0;
    for (long waited = BROKER_CHECK_MS; waited < PROXY_WAIT_MS; waited += BROKER_CHECK_MS) {
        if (poll(&(struct pollfd){.fd = fd, .events = event}, 1, BROKER_CHECK_MS) > 0)
            return 0;
        if (!broker_pending(call))
            return ECONNABORTED;
        if (impatient && (broker_interruption(call) || (limit_ms > 0 && waited >= limit_ms)))
            return EINTR;
    }
    return ETIMEDOUT;
}

static int ask_proxy(const struct intercepted *call, int fd, enum direct_request kind,
                     const struct endpoint *target)
{
    int error = divert_to_loopback(fd, proxy_port);
    if (error == EINPROGRESS)
        error = await(call, fd, POLLOUT, false);
    if (error)
        return error;
    if (!send_request(fd, kind, target))
        return ECONNREFUSED;
    if ((error = await(call, fd, POLLIN, kind == DIRECT_CONNECT)))
        return error;
    uint8_t reply = SOCKS_FAILED;
    recv(fd, &reply, 1, MSG_DONTWAIT);
    return reply == SOCKS_SUCCEEDED     ? 0
           : reply == SOCKS_NOT_ALLOWED ? ENETUNREACH
           : reply == SOCKS_UNREACHABLE ? EHOSTUNREACH
           : reply == SOCKS_TIMED_OUT   ? ETIMEDOUT
                                        : ECONNREFUSED;
}

void divert_disconnect(int fd)
{
    if (connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) == 0)
        broker_socket_option(fd, SO_ERROR);
}

int divert_connect(const struct intercepted *call, int fd, const struct endpoint *target)
{
    /* Some programs call connect() again to learn how the first call went. */
    uint8_t state = TCP_CLOSE;
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof(state)});
    if (state != TCP_CLOSE)
        return divert_to_loopback(fd, proxy_port);

    const bool blocks = !(fcntl(fd, F_GETFL) & O_NONBLOCK);
    const bool left = broker_begin_blocking();
    int error = ask_proxy(call, fd, blocks ? DIRECT_CONNECT : DIRECT_BEGIN, target);
    /* The reply would come when nobody is here to take it, so start again without the wait. */
    if (error == EINTR) {
        divert_disconnect(fd);
        error = ask_proxy(call, fd, DIRECT_BEGIN, target);
    }
    if (left)
        broker_end_blocking();
    if (error) {
        divert_disconnect(fd);
        return error;
    }
    remember(fd, target);
    return blocks ? 0 : EINPROGRESS;
}
