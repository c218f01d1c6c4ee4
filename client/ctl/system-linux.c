/* system.h for Linux. */
#include "client/ctl/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int system_poll(struct pollfd *watched, size_t count, int timeout_ms)
{
    return poll(watched, count, timeout_ms);
}

ssize_t system_write_now(int fd, const void *data, size_t length)
{
    const struct iovec part = {.iov_base = (void *)data, .iov_len = length};
    const ssize_t written = pwritev2(fd, &part, 1, -1, RWF_NOWAIT);
    if (written < 0 && (errno == ENOSYS || errno == EINVAL || errno == EPERM))
        errno = ENOTSUP;
    return written;
}

ssize_t system_splice(int from, int to, size_t length)
{
    const ssize_t moved = splice(from, NULL, to, NULL, length, SPLICE_F_NONBLOCK);
    if (moved < 0 && (errno == ENOSYS || errno == EPERM))
        errno = EINVAL;
    return moved;
}

void system_grow_pipe(int fd, size_t size)
{
    fcntl(fd, F_SETPIPE_SZ, (int)size);
}

int system_watch_exit(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}
