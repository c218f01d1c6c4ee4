/* Answers a granted name with the address that the proxy invents for it, and reports any other. The
 * proxy holds the rules and the names, so every generation of an open sandbox sees the same. */
#include "daemon/init/linux/lookup.h"

#include "daemon/init/control.h"
#include "daemon/init/linux/divert.h"
#include "src/net/dns.h"
#include "src/os/fd.h"
#include "src/os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STREAMS_MAX 16
#define STREAM_SILENCE_SECONDS 5
#define THREAD_STACK (256 * KIB)

struct stream {
    int fd;
    pid_t session;
};

static int datagram_socket;
static atomic_uint streams;
/* Who last connected a socket with this local port: the port above, and the session below. */
static _Atomic uint64_t askers[256];

static enum dns_code resolve(const struct endpoint *name, pid_t session, struct address *address)
{
    *address = address_loopbacks[0];
    if (endpoint_is_localhost(name))
        return DNS_FOUND;
    /* No grant would help a look-up of an address's name. */
    if (!*name->host || endpoint_name_below(span_of(name->host), span_of("arpa")))
        return DNS_NO_SUCH_NAME;
    const struct direct_answer answer = divert_look_up(name);
    *address = answer.address;
    if (answer.verdict == DIRECT_NOT_GRANTED) {
        char target[sizeof("127.0.0.1:53 ") + sizeof(name->host)];
        snprintf(target, sizeof(target), "127.0.0.1:53 %s", name->host);
        broker_denied_session(session, DENIAL_ADDRESS, target);
    }
    return answer.verdict == DIRECT_FOUND    ? DNS_FOUND
           : answer.verdict == DIRECT_FAILED ? DNS_FAILED
                                             : DNS_NO_SUCH_NAME;
}

/* Returns the answer's length, or 0 if there is none. */
static size_t respond(struct span query, pid_t session, char answer[DNS_MESSAGE_MAX])
{
    struct dns_question question;
    struct address address;
    if (!dns_parse_query(query, &question))
        return 0;
    const enum dns_code code = resolve(&question.name, session, &address);
    return dns_write_answer(&question, code, code == DNS_FOUND ? &address : NULL, answer);
}

static void *serve_datagrams(void *unused)
{
    for (;;) {
        char query[DNS_MESSAGE_MAX];
        char answer[DNS_MESSAGE_MAX];
        struct sockaddr_in from = {0};
        const ssize_t size = recvfrom(datagram_socket, query, sizeof(query), 0,
                                      (struct sockaddr *)&from, &(socklen_t){sizeof(from)});
        if (size <= 0)
            continue;
        const uint16_t port = ntohs(from.sin_port);
        const uint64_t asker = askers[port % COUNT_OF(askers)];
        const pid_t session = asker >> 32 == port ? (pid_t)(uint32_t)asker : 0;
        const size_t length = respond((struct span){query, (size_t)size}, session, answer);
        if (length > 0)
            sendto(datagram_socket, answer, length, MSG_DONTWAIT, (struct sockaddr *)&from,
                   sizeof(from));
    }
    return unused;
}

int lookup_start(void)
{
    datagram_socket = fd_socket(AF_INET, SOCK_DGRAM);
    const int copy = fcntl(datagram_socket, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || !thread_start(serve_datagrams, NULL, THREAD_STACK))
        fail_setup("cannot start the name server");
    return copy;
}

int lookup_connect_datagrams(const struct intercepted *call, int fd)
{
    const int error = divert_to_loopback(fd, DNS_PORT);
    const uint16_t port = divert_local_port(fd);
    askers[port % COUNT_OF(askers)] =
        (uint64_t)port << 32 | (uint32_t)getsid((pid_t)call->notice.pid);
    return error;
}

/* Over TCP, each message follows its length. */
static bool answer_stream(const struct stream *stream)
{
    struct {
        uint16_t length;
        char text[DNS_MESSAGE_MAX];
    } query, answer;
    if (recv(stream->fd, &query.length, sizeof(query.length), MSG_WAITALL) != sizeof(query.length))
        return false;
    const size_t size = ntohs(query.length);
    if (size > sizeof(query.text) ||
        recv(stream->fd, query.text, size, MSG_WAITALL) != (ssize_t)size)
        return false;
    const size_t length = respond((struct span){query.text, size}, stream->session, answer.text);
    answer.length = htons((uint16_t)length);
    return length > 0 && fd_write_all(stream->fd, &answer, sizeof(answer.length) + length);
}

static void *serve_stream(void *context)
{
    struct stream *stream = context;
    const struct timeval limit = {.tv_sec = STREAM_SILENCE_SECONDS};
    setsockopt(stream->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(stream->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    const int listener = stream->fd;
    /* The accepted socket inherits the time limits. */
    stream->fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    close(listener);
    while (stream->fd >= 0 && answer_stream(stream))
        continue;
    fd_close(&stream->fd);
    free(stream);
    streams--;
    return NULL;
}

/* Few resolvers use TCP, so each connection gets a listener and a thread of its own. */
int lookup_connect_stream(const struct intercepted *call, int fd)
{
    const struct sockaddr_in any_port = {.sin_family = AF_INET,
                                         .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_CLOSE int listener = fd_socket(AF_INET, SOCK_STREAM);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&any_port, sizeof(any_port)) != 0 ||
        listen(listener, 1) != 0)
        return errno;
    const int error = divert_to_loopback(fd, divert_local_port(listener));
    if (error != 0 && error != EINPROGRESS)
        return error;
    struct stream *stream = malloc(sizeof(*stream));
    if (!stream)
        return ENOMEM;
    *stream = (struct stream){listener, getsid((pid_t)call->notice.pid)};
    if (streams++ < STREAMS_MAX && thread_start(serve_stream, stream, THREAD_STACK)) {
        fd_take(&listener);
        return error;
    }
    streams--;
    free(stream);
    return ECONNREFUSED;
}
