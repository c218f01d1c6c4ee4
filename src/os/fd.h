/* Descriptors, the same on Linux and macOS. All that are made here are close-on-exec.
 * Failures set errno. */
#pragma once

#include "src/base/macro.h"

#include <stdbool.h>
#include <sys/types.h>

/* Closes `*fd` unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);
#define AUTO_CLOSE CLEANUP(fd_close)

/* Returns `*fd` and leaves -1 in its place. */
static inline int fd_take(int *fd)
{
    const int taken = *fd;
    *fd = -1;
    return taken;
}

bool fd_set_nonblocking(int fd);

/* As pipe, socketpair (Unix, stream), socket and accept. */
bool fd_pipe(int ends[2]);
bool fd_socketpair(int ends[2]);
int fd_socket(int domain, int type);
int fd_accept(int listener);

/* Writes everything, waiting when the descriptor is non-blocking and full. */
bool fd_write_all(int fd, const void *data, size_t length);

#define FD_PASS_MAX 72

/* One send with descriptors attached to its first byte. Never raises SIGPIPE on a socket made
 * here. */
ssize_t fd_send(int socket, const void *data, size_t length, const int *fds, size_t count);

/* One receive. `*count` is the room in `fds`, then the number received. Fails with EMFILE when
 * descriptors were lost. */
ssize_t fd_receive(int socket, void *data, size_t length, int *fds, size_t *count);

/* Who is at the other end of a Unix socket. */
bool fd_peer(int socket, uid_t *uid, pid_t *pid);
