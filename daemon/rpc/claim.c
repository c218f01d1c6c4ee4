/* Checks the socket's directory, locks the path, and binds it. */
#include "daemon/rpc/claim.h"

#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANOTHER "; choose another place with --socket or SBX_SOCKET"
#define BEQUEST "SBXD_BEQUEST" /* "PID SOCKET LOCK", from the sbxd that this process was before */

static bool names(const char *path, const struct stat *file)
{
    struct stat now;
    return lstat(path, &now) == 0 && now.st_dev == file->st_dev && now.st_ino == file->st_ino;
}

static bool has_lock(const struct claim *claim)
{
    struct stat held;
    return claim->lock >= 0 && fstat(claim->lock, &held) == 0 && names(claim->lock_path, &held);
}

static bool is_trusted(const struct stat *info)
{
    return info->st_uid == geteuid() || info->st_uid == 0;
}

/* Whoever can replace the socket can pose as the daemon. */
static bool prepare_directory(const char *path, struct error *err)
{
    AUTO_FREE char *directory = path_parent(path);
    AUTO_FREE char *standard = dirs_default_socket();
    struct stat entry;
    struct stat info;
    if (!directory)
        return error_no_memory(err);
    if (!file_make_directories(directory) || lstat(directory, &entry) != 0 ||
        stat(directory, &info) != 0)
        return error_set(err, ERROR_EXECUTION, "cannot create %s: %s" ANOTHER, directory,
                         strerror(errno));
    if (!is_trusted(&entry) || !is_trusted(&info))
        return error_set(err, ERROR_EXECUTION, "%s belongs to another user" ANOTHER, directory);
    if (standard && strcmp(standard, path) == 0 && chmod(directory, 0700) == 0)
        return true;
    return !(info.st_mode & S_IWOTH) || (info.st_mode & S_ISVTX) ||
           error_set(err, ERROR_EXECUTION, "anyone can write to %s; make it private" ANOTHER,
                     directory);
}

static enum listener_outcome taken(const struct claim *claim, struct error *err)
{
    error_format(err, ERROR_EXECUTION,
                 "another sbxd is already running on %s; stop it with `sbxctl stop`", claim->path);
    return LISTENER_TAKEN;
}

static enum listener_outcome failed(const char *action, const char *path, struct error *err)
{
    error_format(err, ERROR_EXECUTION, "cannot %s %s: %s" ANOTHER, action, path, strerror(errno));
    return LISTENER_FAILED;
}

static enum listener_outcome lock(struct claim *claim, struct error *err)
{
    for (;;) {
        struct stat info;
        AUTO_CLOSE int fd = open(claim->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (fd < 0 || fstat(fd, &info) != 0 || (errno = EPERM, info.st_uid != geteuid()))
            return failed("open", claim->lock_path, err);
        if (flock(fd, LOCK_EX | LOCK_NB) != 0)
            return errno == EWOULDBLOCK ? taken(claim, err) : failed("lock", claim->lock_path, err);
        /* A daemon that was stopping may have unlinked it meanwhile. */
        if (fstat(fd, &info) != 0 || info.st_nlink > 0) {
            /* For clients' messages only, so a full disk does not stop the daemon. */
            if (ftruncate(fd, 0) == 0)
                dprintf(fd, "%ld\n", (long)getpid());
            fd_close(&claim->lock);
            claim->lock = fd_take(&fd);
            return LISTENER_OPEN;
        }
    }
}

/* A service manager holds its socket without the lock. */
static enum listener_outcome clear_stale(const struct claim *claim,
                                         const struct sockaddr_un *address, struct error *err)
{
    struct stat info;
    if (lstat(claim->path, &info) != 0)
        return LISTENER_OPEN;
    if (!S_ISSOCK(info.st_mode)) {
        error_format(err, ERROR_EXECUTION, "%s exists and is not a socket; move it away" ANOTHER,
                     claim->path);
        return LISTENER_FAILED;
    }
    AUTO_CLOSE int probe = fd_socket(AF_UNIX, SOCK_STREAM);
    if (probe < 0 || !fd_set_nonblocking(probe))
        return failed("examine", claim->path, err);
    if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno == EAGAIN)
        return taken(claim, err);
    return errno == ECONNREFUSED && unlink(claim->path) == 0 ? LISTENER_OPEN
                                                             : failed("replace", claim->path, err);
}

static enum listener_outcome listen_on(struct claim *claim, const struct sockaddr_un *address,
                                       struct error *err)
{
    AUTO_CLOSE int fd = fd_socket(AF_UNIX, SOCK_STREAM);
    const mode_t mask = umask(0177);
    const bool bound = fd >= 0 && bind(fd, (const struct sockaddr *)address, sizeof(*address)) == 0;
    umask(mask);
    if (!bound || lstat(claim->path, &claim->file) != 0 || listen(fd, SOMAXCONN) != 0)
        return failed("listen on", claim->path, err);
    claim->socket = fd_take(&fd);
    return LISTENER_OPEN;
}

static bool inherit(struct claim *claim)
{
    char *rest = getenv(BEQUEST);
    const bool mine = rest && strtol(rest, &rest, 10) == getpid();
    if (mine) {
        claim->socket = (int)strtol(rest, &rest, 10);
        claim->lock = (int)strtol(rest, NULL, 10);
    }
    unsetenv(BEQUEST);
    if (mine && has_lock(claim) && lstat(claim->path, &claim->file) == 0)
        return true;
    fd_close(&claim->socket);
    fd_close(&claim->lock);
    return false;
}

bool claim_bequeath(const struct claim *claim)
{
    char text[64];
    snprintf(text, sizeof(text), "%ld %d %d", (long)getpid(), claim->socket, claim->lock);
    return fcntl(claim->socket, F_SETFD, 0) == 0 && fcntl(claim->lock, F_SETFD, 0) == 0 &&
           setenv(BEQUEST, text, 1) == 0;
}

enum listener_outcome claim_take(struct claim *claim, struct error *err)
{
    struct sockaddr_un address;
    struct buf lock_path = {0};
    buf_printf(&lock_path, "%s.lock", claim->path);
    claim->lock_path = buf_take(&lock_path);
    claim->lock = claim->socket = -1;
    if (!(claim->lock_path || error_no_memory(err)) ||
        !dirs_socket_address(claim->path, &address, err) || !prepare_directory(claim->path, err))
        return LISTENER_FAILED;
    if (inherit(claim))
        return LISTENER_OPEN;
    enum listener_outcome outcome = lock(claim, err);
    if (outcome == LISTENER_OPEN)
        outcome = clear_stale(claim, &address, err);
    if (outcome == LISTENER_OPEN)
        outcome = listen_on(claim, &address, err);
    if (outcome != LISTENER_OPEN)
        claim_release(claim);
    return outcome;
}

bool claim_is_intact(const struct claim *claim)
{
    return names(claim->path, &claim->file) && (!claim->lock_path || has_lock(claim));
}

bool claim_mend(struct claim *claim, struct error *err)
{
    struct sockaddr_un address;
    AUTO_FREE char *directory = path_parent(claim->path);
    if (!claim->lock_path)
        return error_set(err, ERROR_EXECUTION, "only the service manager can make it again");
    if (!directory || access(directory, F_OK) != 0)
        return error_set(err, ERROR_EXECUTION, "its directory is gone");
    /* A client that finds neither has been told that no daemon runs. */
    if (!has_lock(claim) && !names(claim->path, &claim->file))
        return error_set(err, ERROR_EXECUTION, "its lock file is gone too");
    if (!dirs_socket_address(claim->path, &address, err) || !prepare_directory(claim->path, err) ||
        (!has_lock(claim) && lock(claim, err) != LISTENER_OPEN))
        return false;
    return names(claim->path, &claim->file) ||
           (clear_stale(claim, &address, err) == LISTENER_OPEN &&
            listen_on(claim, &address, err) == LISTENER_OPEN);
}

void claim_release(struct claim *claim)
{
    if (claim->lock >= 0 && claim->socket >= 0 && names(claim->path, &claim->file))
        unlink(claim->path);
    if (has_lock(claim))
        unlink(claim->lock_path);
    fd_close(&claim->socket);
    fd_close(&claim->lock);
}
