/* Decides how each intercepted system call is answered. */
#include "daemon/init/linux/broker.h"
#include "daemon/init/linux/divert.h"
#include "daemon/init/linux/memory.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Answers socketpair(SOCK_DGRAM) with a seqpacket pair. A datagram socket could send to any socket
 * of the host by address. A seqpacket pair cannot, and otherwise behaves the same. */
static int make_pair(const struct intercepted *call)
{
    const __u64 *args = call->notice.data.args;
    int ends[2];
    int given[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | ((int)args[1] & SOCK_NONBLOCK), 0,
                   ends) != 0)
        return errno;
    int error = 0;
    for (size_t i = 0; i < 2; i++) {
        const struct seccomp_notif_addfd add = {
            .id = call->notice.id, .srcfd = (__u32)ends[i], .newfd_flags = args[1] & SOCK_CLOEXEC};
        if ((given[i] = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &add)) < 0)
            error = errno;
        close(ends[i]);
    }
    if (!error && !memory_write((pid_t)call->notice.pid, args[3], given, sizeof(given)))
        error = EFAULT;
    return error;
}

void broker_answer(const struct intercepted *call)
{
    struct seccomp_notif_resp response = {.id = call->notice.id};
    if (call->notice.data.nr == SYS_connect) {
        response.error = -broker_connect(call);
    } else if (call->notice.data.nr == SYS_socketpair) {
        response.error = -make_pair(call);
    } else if (call->notice.data.nr == SYS_getpeername) {
        int error = 0;
        if (!divert_peer_name(call, &error))
            response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        response.error = -error;
    } else {
        broker_explain(call);
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    }
    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
