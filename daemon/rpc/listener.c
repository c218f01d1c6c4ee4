/* Accepts connections, and checks each one's user and the limit on their number. Listens again
 * when the socket is deleted. */
#include "daemon/rpc/listener.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/log.h"
#include "daemon/core/service-manager.h"
#include "daemon/core/state.h"
#include "daemon/loop/event.h"
#include "daemon/rpc/claim.h"
#include "daemon/rpc/connection.h"
#include "daemon/rpc/path-watch.h"
#include "daemon/rpc/reject.h"
#include "daemon/rpc/reserve.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define BACK_OFF_MS 100

static struct {
    const struct rpc_hooks *hooks;
    struct claim claim;
    int spare; /* closed when descriptors run out, to accept one connection more */
    struct poller *poller;
    struct timer *back_off;
    bool held;
} listener = {.claim = {.lock = -1, .socket = -1}, .spare = -1};

static bool admit(int fd, struct error *err)
{
    uid_t uid = 0;
    pid_t pid = 0;
    if (!fd_peer(fd, &uid, &pid) || uid != geteuid())
        return error_set(err, ERROR_POLICY_DENIED,
                         "this daemon serves only uid %lu; start an sbxd of your own",
                         (unsigned long)geteuid());
    if (connection_places_taken() >= daemon_limits()->max_connections)
        return reserve_refuse(err);
    return connection_adopt(fd, pid, listener.hooks) || error_no_memory(err);
}

static bool keep_spare(void)
{
    if (listener.spare < 0)
        listener.spare = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return listener.spare >= 0;
}

/* After a back-off, a connection in the reserve that still has the spare has had its turn. */
static void resume(void *unused)
{
    (void)unused;
    if (!keep_spare())
        reserve_clear();
    poller_want(listener.poller, UV_READABLE);
}

static void reject_without_descriptors(void)
{
    struct error err;
    error_format(&err, ERROR_LIMIT,
                 "the daemon has run out of descriptors; close some connections, or raise its "
                 "limit on open files");
    reject_hurry();
    fd_close(&listener.spare);
    const int fd = fd_accept(listener.claim.socket);
    if (fd >= 0) {
        reject_connection(fd, &err);
    } else {
        poller_want(listener.poller, 0);
        timer_set(listener.back_off, BACK_OFF_MS);
    }
}

static void on_connection(void *unused, int events)
{
    (void)unused, (void)events;
    if (listener.hooks->gives_way())
        return;
    struct error err;
    keep_spare();
    const int fd = fd_accept(listener.claim.socket);
    if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
        reject_without_descriptors();
    else if (fd >= 0 && !admit(fd, &err))
        reject_connection(fd, &err);
}

static bool listen_again(struct error *err)
{
    int old = listener.claim.socket;
    if (!claim_mend(&listener.claim, err))
        return false;
    if (old == listener.claim.socket)
        return true;
    log_line(LOG_WARNING, "%s was removed or replaced; listening on it again", listener_path());
    poller_close(&listener.poller);
    fd_close(&old);
    if (!(listener.poller = poller_new(listener.claim.socket, on_connection, NULL)))
        return error_no_memory(err);
    resume(NULL);
    return true;
}

/* Leaves the socket both in place and watched, or stops the daemon. */
static void check_reach(void)
{
    struct error err;
    do {
        if (!claim_is_intact(&listener.claim) && !listen_again(&err)) {
            log_line(LOG_WARNING, "no client can reach this daemon on %s any more: %s",
                     listener_path(), err.text);
            daemon_stop();
            return;
        }
        path_watch_set(listener.claim.path, listener.claim.lock_path);
    } while (!claim_is_intact(&listener.claim));
}

static enum listener_outcome adopt(int fd, struct error *err)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof(address) - 1;
    if (getsockname(fd, (struct sockaddr *)&address, &size) != 0 || address.sun_family != AF_UNIX ||
        address.sun_path[0] != '/') {
        error_format(err, ERROR_EXECUTION,
                     "the service manager's socket is not a Unix socket with a path; run "
                     "`sbxctl service install` again");
        return LISTENER_FAILED;
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    lstat(address.sun_path, &listener.claim.file);
    listener.claim.socket = fd;
    listener.claim.path = strdup(address.sun_path);
    return listener.claim.path || error_no_memory(err) ? LISTENER_OPEN : LISTENER_FAILED;
}

static enum listener_outcome make(const char *given, struct error *err)
{
    listener.claim.path = dirs_socket(given);
    if (listener.claim.path)
        return claim_take(&listener.claim, err);
    error_format(err, ERROR_EXECUTION, "there is no place for the socket; name one with --socket");
    return LISTENER_FAILED;
}

enum listener_outcome listener_open(const char *given, const struct rpc_hooks *hooks,
                                    struct error *err)
{
    listener.hooks = hooks;
    const int passed = service_manager_socket();
    const enum listener_outcome outcome = passed >= 0 ? adopt(passed, err) : make(given, err);
    if (outcome != LISTENER_OPEN)
        return outcome;
    listener.poller = poller_new(listener.claim.socket, on_connection, NULL);
    listener.back_off = timer_new(resume, NULL);
    if (!listener.poller || !listener.back_off || !reserve_start(hooks) ||
        !path_watch_start(check_reach)) {
        error_no_memory(err);
        listener_close();
        return LISTENER_FAILED;
    }
    resume(NULL);
    check_reach();
    return LISTENER_OPEN;
}

const char *listener_path(void)
{
    return listener.claim.path;
}

const char *listener_lock_path(void)
{
    return listener.claim.lock_path;
}

static void stop_accepting(void)
{
    path_watch_stop();
    poller_close(&listener.poller);
    timer_close(&listener.back_off);
}

void listener_hold(void)
{
    stop_accepting();
    listener.held = listener.claim.lock >= 0;
}

bool listener_is_held(void)
{
    return listener.held;
}

bool listener_bequeath(void)
{
    return claim_bequeath(&listener.claim);
}

void listener_close(void)
{
    stop_accepting();
    listener.held = false;
    claim_release(&listener.claim);
}
