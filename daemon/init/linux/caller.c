/* Reads the state of an intercepted call's thread and socket. */
#include "daemon/init/linux/broker.h"
#include "daemon/init/linux/tree.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's own code for "run the signal handler, then restart or give EINTR". */
#define ERESTARTSYS 512
#define PIDFD_OF_THREAD O_EXCL

int broker_duplicate_socket(const struct intercepted *call)
{
    const pid_t thread = (pid_t)call->notice.pid;
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, thread, PIDFD_OF_THREAD);
    char status[1024];
    if (pidfd < 0 && tree_read(thread, "status", status, sizeof(status)))
        pidfd = (int)syscall(SYS_pidfd_open, (pid_t)tree_field(status, "\nTgid:", 10), 0);
    return pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, (int)call->notice.data.args[0], 0);
}

int broker_interruption(const struct intercepted *call)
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

int broker_socket_option(int fd, int name)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
    return value;
}

long broker_send_timeout_ms(int fd)
{
    struct timeval timeout = {0};
    getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){sizeof(timeout)});
    return timeout.tv_sec * 1000 + (timeout.tv_usec + 999) / 1000;
}
