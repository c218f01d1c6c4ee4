/* Learns which name a command tries to look up, so that its result can name the host. The
 * command's socket is connected to one of ours, on the sandbox's own loopback. We read the question
 * and answer nothing: the look-up fails at once, as it does when no name server listens. */
#include "daemon/init/linux/broker.h"
#include "src/os/fd.h"
#include "src/os/thread.h"

#include <ctype.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#define LOOKUPS_MAX 16
#define QUESTION_WAIT_MS 1000
#define THREAD_STACK (256 * KIB)
#define DNS_HEADER_SIZE 12
#define DNS_LABEL_MAX 63
#define DNS_NAME_SIZE 254

struct lookup {
    struct intercepted call;
    int theirs, ours;
    char server[INET6_ADDRSTRLEN + 16];
};

static atomic_uint lookups;

/* False unless the question is about a plain host name. */
static bool read_name(const unsigned char *query, size_t size, char name[DNS_NAME_SIZE])
{
    size_t length = 0;
    size_t at = DNS_HEADER_SIZE;
    while (at < size && query[at] != 0) {
        const size_t label = query[at++];
        if (label > DNS_LABEL_MAX || at + label > size || length + label + 1 > DNS_NAME_SIZE)
            return false;
        for (const size_t end = at + label; at < end; at++) {
            if (!isalnum(query[at]) && query[at] != '-' && query[at] != '_')
                return false;
            name[length++] = (char)tolower(query[at]);
        }
        name[length++] = '.';
    }
    if (at >= size || length == 0)
        return false;
    name[length - 1] = '\0';
    return true;
}

static void lookup_free(struct lookup *lookup)
{
    fd_close(&lookup->ours);
    fd_close(&lookup->theirs);
    free(lookup);
    atomic_fetch_sub(&lookups, 1);
}

static void *await_question(void *context)
{
    struct lookup *lookup = context;
    unsigned char query[512];
    char name[DNS_NAME_SIZE];
    char target[sizeof(lookup->server) + sizeof(name) + 1];
    poll(&(struct pollfd){.fd = lookup->ours, .events = POLLIN}, 1, QUESTION_WAIT_MS);
    const ssize_t size = recv(lookup->ours, query, sizeof(query), MSG_DONTWAIT);
    if (size > 0) {
        const bool named = read_name(query, (size_t)size, name);
        snprintf(target, sizeof(target), "%s%s%s", lookup->server, named ? " " : "",
                 named ? name : "");
        broker_denied(&lookup->call, DENIAL_ADDRESS, target);
        /* A datagram to the port that has just closed gives the command's socket ECONNREFUSED. */
        fd_close(&lookup->ours);
        send(lookup->theirs, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    lookup_free(lookup);
    return NULL;
}

static int option_of(int fd, int name)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
    return value;
}

static bool connect_to_ours(struct lookup *lookup)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } at = {.six = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    if (option_of(lookup->theirs, SO_DOMAIN) == AF_INET)
        at.four =
            (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(at);
    lookup->ours = socket(at.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return lookup->ours >= 0 && bind(lookup->ours, &at.any, size) == 0 &&
           getsockname(lookup->ours, &at.any, &size) == 0 &&
           connect(lookup->theirs, &at.any, size) == 0;
}

bool broker_take_lookup(const struct intercepted *call, int fd, const char *server)
{
    if (option_of(fd, SO_PROTOCOL) != IPPROTO_UDP)
        return false;
    struct lookup *lookup = malloc(sizeof(*lookup));
    if (!lookup)
        return false;
    *lookup = (struct lookup){.call = *call, .theirs = fcntl(fd, F_DUPFD_CLOEXEC, 0), .ours = -1};
    snprintf(lookup->server, sizeof(lookup->server), "%s", server);
    if (atomic_fetch_add(&lookups, 1) < LOOKUPS_MAX && connect_to_ours(lookup) &&
        thread_start(await_question, lookup, THREAD_STACK))
        return true;
    lookup_free(lookup);
    return false;
}
