/* Connects to the daemon's socket once, and checks who owns the listener. */
#include "client/lib/dial.h"

#include "client/lib/failure.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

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
    failure_format(error, FAILURE_CONNECTION,
                   "cannot connect to %s: %s; SBX_SOCKET chooses another socket", path,
                   strerror(errno));
    return DIAL_FAILED;
}
