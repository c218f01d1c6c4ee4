/* Creates descriptors and passes them over sockets, on Linux and macOS. */
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#ifdef __APPLE__
/* macOS has no such flags, so adopt() sets close-on-exec and no-SIGPIPE afterwards. */
enum { SOCKET_FLAGS = 0, SEND_FLAGS = 0, RECEIVE_FLAGS = 0 };

static int adopt(int fd)
{
    const int on = 1;
    if (fd >= 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        setsockopt(fd, SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof(on));
    }
    return fd;
}

bool fd_pipe(int ends[2])
{
    return pipe(ends) == 0 && adopt(ends[0]) >= 0 && adopt(ends[1]) >= 0;
}

int fd_accept(int listener)
{
    return adopt(accept(listener, NULL, NULL));
}

bool fd_peer(int socket, uid_t *uid, pid_t *pid)
{
    gid_t gid = 0;
    socklen_t size = sizeof(*pid);
    if (getsockopt(socket, SOL_LOCAL, LOCAL_PEERPID, pid, &size) != 0)
        *pid = 0;
    return getpeereid(socket, uid, &gid) == 0;
}
#else
enum { SOCKET_FLAGS = SOCK_CLOEXEC, SEND_FLAGS = MSG_NOSIGNAL, RECEIVE_FLAGS = MSG_CMSG_CLOEXEC };

static int adopt(int fd)
{
    return fd;
}

bool fd_pipe(int ends[2])
{
    return pipe2(ends, O_CLOEXEC) == 0;
}

int fd_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_CLOEXEC);
}

bool fd_peer(int socket, uid_t *uid, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *uid = peer.uid;
    *pid = peer.pid;
    return true;
}
#endif

union control {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(FD_PASS_MAX * sizeof(int))];
};

void fd_close(int *fd)
{
    if (*fd < 0)
        return;
    const int saved = errno;
    close(fd_take(fd));
    errno = saved;
}

bool fd_set_nonblocking(int fd)
{
    const int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

bool fd_socketpair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0, ends) == 0 && adopt(ends[0]) >= 0 &&
           adopt(ends[1]) >= 0;
}

int fd_socket(int domain, int type)
{
    return adopt(socket(domain, type | SOCKET_FLAGS, 0));
}

bool fd_write_all(int fd, const void *data, size_t length)
{
    for (const char *next = data; length > 0;) {
        const ssize_t written = write(fd, next, length);
        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

ssize_t fd_send(int socket, const void *data, size_t length, const int *fds, size_t count)
{
    union control control = {0};
    struct iovec part = {.iov_base = (void *)data, .iov_len = length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (count > FD_PASS_MAX) {
        errno = EINVAL;
        return -1;
    }
    if (count > 0) {
        message.msg_control = control.bytes;
        message.msg_controllen = (socklen_t)CMSG_SPACE(count * sizeof(int));
        control.align.cmsg_level = SOL_SOCKET;
        control.align.cmsg_type = SCM_RIGHTS;
        control.align.cmsg_len = (socklen_t)CMSG_LEN(count * sizeof(int));
        memcpy(CMSG_DATA(&control.align), fds, count * sizeof(int));
    }
    ssize_t sent = 0;
    do
        sent =
            count ? sendmsg(socket, &message, SEND_FLAGS) : send(socket, data, length, SEND_FLAGS);
    while (sent < 0 && errno == EINTR);
    return sent;
}

ssize_t fd_receive(int socket, void *data, size_t length, int *fds, size_t *count)
{
    union control control;
    struct iovec part = {.iov_base = data, .iov_len = length};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof(control.bytes)};
    const size_t room = *count;
    *count = 0;
    ssize_t received = 0;
    do
        received = recvmsg(socket, &message, RECEIVE_FLAGS);
    while (received < 0 && errno == EINTR);
    if (received < 0)
        return -1;

    bool lost = message.msg_flags & MSG_CTRUNC;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(&message); item; item = CMSG_NXTHDR(&message, item)) {
        if (item->cmsg_level != SOL_SOCKET || item->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= item->cmsg_len; at += sizeof(int)) {
            int fd = -1;
            memcpy(&fd, CMSG_DATA(item) + at, sizeof(fd));
            if (*count < room) {
                fds[(*count)++] = adopt(fd);
            } else {
                lost = true;
                close(fd);
            }
        }
    }
    if (!lost)
        return received;
    while (*count > 0)
        close(fds[--*count]);
    errno = EMFILE;
    return -1;
}
