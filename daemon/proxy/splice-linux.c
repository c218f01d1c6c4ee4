/* Moves bytes between sockets with splice(2). */
#include "daemon/proxy/splice.h"

#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define TAKE_MIN (64 * KIB)

/* All connections share one pipe, which is empty between calls. */
static int ends[2] = {-1, -1};

static bool open_pipe(void)
{
    if (ends[0] >= 0)
        return true;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    fcntl(ends[0], F_SETPIPE_SZ, (int)SPLICE_MAX);
    return true;
}

static void empty_pipe(size_t length, struct buf *rest)
{
    char *room = buf_reserve(rest, length);
    if (room && read(ends[0], room, length) == (ssize_t)length) {
        buf_commit(rest, length);
        return;
    }
    rest->failed = true;
    splice_release();
}

/* What the receiver cannot take now has to be copied out of the pipe, so little of that is taken.
 */
static size_t room_in(int to)
{
    int size = 0;
    int queued = 0;
    if (getsockopt(to, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){sizeof(size)}) != 0 ||
        ioctl(to, SIOCOUTQ, &queued) != 0)
        return SPLICE_MAX;
    const int room = size - size / 8 - queued;
    return room > (int)TAKE_MIN ? (size_t)room : TAKE_MIN;
}

ssize_t splice_move(int from, int to, size_t max, struct buf *rest)
{
    if (!open_pipe())
        return 0;
    /* At TCP urgent data splice stalls or sees a false end, so read() has the last word. */
    const ssize_t taken =
        splice(from, NULL, ends[1], NULL, min_size(max, room_in(to)), SPLICE_F_NONBLOCK);
    if (taken < 0 && errno != EAGAIN && errno != EINTR && errno != EINVAL && errno != ENOSYS &&
        errno != EPERM)
        return -1;
    if (taken <= 0)
        return 0;
    const ssize_t sent = splice(ends[0], NULL, to, NULL, (size_t)taken, SPLICE_F_NONBLOCK);
    if (sent < taken)
        empty_pipe((size_t)(sent > 0 ? taken - sent : taken), rest);
    return taken;
}

void splice_release(void)
{
    fd_close(&ends[0]);
    fd_close(&ends[1]);
}
