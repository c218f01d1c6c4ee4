/* Connects to the daemon's socket once, and checks who owns the listener. */
#include "client/lib/dial.h"

#include "client/lib/failure.h"
#include "client/lib/liveness.h"
#include "src/base/buf.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { CONNECT_LIMIT_S = 10 };

static bool is_trusted(uid_t listener)
{
#ifdef __APPLE__
    /* A root listener is accepted, because launchd listens on behalf of the user's service. */
    if (listener == 0)
        return true;
#endif
    return listener == geteuid();
}

static bool check_owner(int fd, const char *path, struct sbx_error *error)
{
    uid_t uid = 0;
    pid_t pid = 0;
    if (!fd_peer(fd, &uid, &pid))
        return failure_set(error, FAILURE_CONNECTION, "cannot tell who listens on %s: %s", path,
                           strerror(errno));
    return is_trusted(uid) ||
           failure_set(error, FAILURE_CONNECTION,
                       "%s is served by uid %lu, not by you (uid %lu), so nothing was sent; "
                       "choose a socket of your own with SBX_SOCKET",
                       path, (unsigned long)uid, (unsigned long)geteuid());
}

static bool connect_to(int fd, const struct sockaddr_un *address)
{
    /* Linux makes connect() wait while the listener's queue is full. */
    const struct timeval limit = {.tv_sec = CONNECT_LIMIT_S};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    while (connect(fd, (const struct sockaddr *)address, sizeof(*address)) != 0)
        if (errno != EINTR)
            return errno == EISCONN;
    return true;
}

int dial(const char *path, struct sbx_error *error)
{
    struct sockaddr_un address;
    struct error err;
    if (!dirs_socket_address(path, &address, &err)) {
        failure_format(error, FAILURE_CONNECTION, "%s", err.text);
        return DIAL_FAILED;
    }
    AUTO_CLOSE int fd = fd_socket(AF_UNIX, SOCK_STREAM);
    if (fd >= 0 && connect_to(fd, &address) && fd_set_nonblocking(fd))
        return check_owner(fd, path, error) ? fd_take(&fd) : DIAL_FAILED;
    if (errno == ENOENT || errno == ECONNREFUSED) {
        failure_format(error, FAILURE_NOT_RUNNING,
                       "sbxd is not running (nothing listens on %s); start it by running sbxd",
                       path);
        return DIAL_ABSENT;
    }
    if (errno == EAGAIN) {
        liveness_report(path, dial_lock_holder(path), CONNECT_LIMIT_S * 1000,
                        "nothing was sent to it", error);
        return DIAL_FAILED;
    }
    failure_format(error, FAILURE_CONNECTION,
                   "cannot connect to %s: %s; SBX_SOCKET chooses another socket", path,
                   strerror(errno));
    return DIAL_FAILED;
}

pid_t dial_peer(int fd)
{
    uid_t uid = 0;
    pid_t pid = 0;
    return fd_peer(fd, &uid, &pid) ? pid : 0;
}

pid_t dial_lock_holder(const char *path)
{
    char text[16] = "";
    AUTO_BUF struct buf name = {0};
    buf_printf(&name, "%s.lock", path);
    AUTO_CLOSE int fd =
        name.failed ? -1 : open(name.data, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const pid_t pid =
        fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? (pid_t)strtol(text, NULL, 10) : 0;
    /* Testing a dead daemon's lock could keep it from one that is starting. */
    return pid > 0 && kill(pid, 0) == 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 ? pid : 0;
}
