/* system.h for macOS. */
#include "client/ctl/system.h"

#include "src/os/fd.h"

#include <errno.h>
#include <sys/event.h>
#include <sys/select.h>

/* Unlike poll(), this cannot report a hang-up on a descriptor that is watched for nothing else. */
static int poll_by_select(struct pollfd *watched, size_t count, int timeout_ms)
{
    fd_set readable;
    fd_set writable;
    FD_ZERO(&readable);
    FD_ZERO(&writable);
    int end = 0;
    for (size_t i = 0; i < count; i++) {
        const int fd = watched[i].fd;
        if (fd >= FD_SETSIZE) {
            errno = EINVAL;
            return -1;
        }
        if (fd >= 0 && (watched[i].events & POLLIN))
            FD_SET(fd, &readable);
        if (fd >= 0 && (watched[i].events & POLLOUT))
            FD_SET(fd, &writable);
        end = fd >= end ? fd + 1 : end;
    }
    struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000};
    const int ready = select(end, &readable, &writable, NULL, timeout_ms < 0 ? NULL : &timeout);
    for (size_t i = 0; i < count; i++) {
        const int fd = ready > 0 ? watched[i].fd : -1;
        watched[i].revents = (short)((fd >= 0 && FD_ISSET(fd, &readable) ? POLLIN : 0) |
                                     (fd >= 0 && FD_ISSET(fd, &writable) ? POLLOUT : 0));
    }
    return ready;
}

/* macOS's poll() calls devices such as /dev/tty invalid. */
int system_poll(struct pollfd *watched, size_t count, int timeout_ms)
{
    const int ready = poll(watched, (nfds_t)count, timeout_ms);
    for (size_t i = 0; ready > 0 && i < count; i++)
        if (watched[i].revents & POLLNVAL)
            return poll_by_select(watched, count, timeout_ms);
    return ready;
}

ssize_t system_write_now(int fd, const void *data, size_t length)
{
    (void)fd;
    (void)data;
    (void)length;
    errno = ENOTSUP;
    return -1;
}

ssize_t system_splice(int from, int to, size_t length)
{
    (void)from;
    (void)to;
    (void)length;
    errno = EINVAL;
    return -1;
}

void system_grow_pipe(int fd, size_t size)
{
    (void)fd;
    (void)size;
}

int system_watch_exit(pid_t pid)
{
    AUTO_CLOSE int queue = kqueue();
    struct kevent change;
    EV_SET(&change, (uintptr_t)pid, EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, NULL);
    return queue >= 0 && kevent(queue, &change, 1, NULL, 0, NULL) == 0 ? fd_take(&queue) : -1;
}
