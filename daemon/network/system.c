/* The real system's look-ups, sockets and limits for the proxy. */
#include "daemon/network/system.h"

#include "src/os/fd.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <sys/resource.h>

#define CONNECTIONS_EACH 512
#define CONNECTIONS_OVERALL 4096
#define SECOND_MS UINT64_C(1000)

void system_mark_own(struct answer *answer)
{
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0) {
        answer->problem = "this machine's own addresses could not be listed";
        return;
    }
    for (const struct ifaddrs *item = interfaces; item; item = item->ifa_next) {
        struct address own;
        if (!item->ifa_addr || !address_from_socket(item->ifa_addr, &own))
            continue;
        for (size_t i = 0; i < answer->count; i++) {
            const struct address inner = address_unwrap(&answer->addresses[i]);
            if (address_equal(&own, &answer->addresses[i]) || address_equal(&own, &inner))
                answer->own[i] = true;
        }
    }
    freeifaddrs(interfaces);
}

static void resolve(const char *name, struct answer *answer)
{
    struct addrinfo *list = NULL;
    const int status =
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (status != 0) {
        answer->problem = gai_strerror(status);
        return;
    }
    for (const struct addrinfo *item = list; item && answer->count < ANSWER_ADDRESSES_MAX;
         item = item->ai_next)
        answer->count += address_from_socket(item->ai_addr, &answer->addresses[answer->count]);
    freeaddrinfo(list);
    system_mark_own(answer);
}

static int socket_for(const struct address *address)
{
    return fd_socket(address_is_v4(address) ? AF_INET : AF_INET6, SOCK_STREAM);
}

int system_connect(int fd, const struct address *address, uint16_t port)
{
    struct sockaddr_storage to;
    const socklen_t size = address_to_socket(address, port, &to);
    if (fd >= 0 && (!fd_set_nonblocking(fd) ||
                    (connect(fd, (struct sockaddr *)&to, size) != 0 && errno != EINPROGRESS)))
        fd_close(&fd);
    return fd;
}

static int dial(const struct address *address, uint16_t port)
{
    return system_connect(socket_for(address), address, port);
}

int system_listen(const struct address *address, uint16_t port)
{
    struct sockaddr_storage at;
    const socklen_t size = address_to_socket(address, port, &at);
    int fd = socket_for(address);
    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
                    bind(fd, (struct sockaddr *)&at, size) != 0 || listen(fd, SOMAXCONN) != 0))
        fd_close(&fd);
    return fd;
}

struct proxy_system system_real(void)
{
    /* A connection takes two descriptors, and half of all are left for jobs. */
    size_t overall = CONNECTIONS_OVERALL;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur / 4 < overall)
        overall = (size_t)(limit.rlim_cur / 4);
    return (struct proxy_system){
        .resolve = resolve,
        .dial = dial,
        .connections_each = min_size(CONNECTIONS_EACH, overall / 2),
        .connections_overall = overall,
        .request_ms = 60 * SECOND_MS,
        .opening_ms = 30 * SECOND_MS,
        .stagger_ms = 250,
        .idle_ms = 3600 * SECOND_MS,
        .half_closed_ms = 300 * SECOND_MS,
        .linger_ms = 5 * SECOND_MS,
    };
}
