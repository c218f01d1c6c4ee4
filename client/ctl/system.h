/* The I/O calls that differ between Linux and macOS. Failures set errno. */
#pragma once

#include <poll.h>
#include <sys/types.h>

/* poll(), for devices too. */
int system_poll(struct pollfd *watched, size_t count, int timeout_ms);

/* One write that does not wait, although `fd` may be a blocking descriptor that others share.
 * Fails with ENOTSUP where that cannot be done. */
ssize_t system_write_now(int fd, const void *data, size_t length);

/* Moves bytes to or from a pipe without copying or waiting. Fails with EINVAL where that cannot be
 * done. */
ssize_t system_splice(int from, int to, size_t length);

/* Asks for a larger buffer, which is only an optimisation. */
void system_grow_pipe(int fd, size_t size);

/* A descriptor that becomes readable when the process ends, or -1. */
int system_watch_exit(pid_t pid);
