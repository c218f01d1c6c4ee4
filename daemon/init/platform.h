/* What sbx-init does differently on each system: linux/, or platform-portable.c. */
#pragma once

#include "daemon/init/settings.h"

#include <stdbool.h>
#include <sys/stat.h>

/* For CONTROL_JOIN_FLAG. */
_Noreturn void platform_join(char *const *argv);

/* Applies whatever confinement comes from inside, or exits. Sets the descriptors that CONTROL_READY
 * must carry first, and returns their number. */
size_t platform_prepare(const struct settings *settings, int fds[3]);

/* Says on which port of the sandbox's loopback the proxy now listens. */
void platform_set_proxy(uint16_t port);

/* Applies the confinement that had to wait for the daemon's mounts, or exits. It is called before
 * every message is acted on, and does its work once. */
void platform_finish(const struct settings *settings);

/* Sends `signal` (0 only asks) once to each process of the command that leads `session`, or to
 * every process of ours when `everything` is set. Returns whether there was any. */
bool platform_signal(const struct settings *settings, pid_t session, bool everything, int signal);

/* Whether a process of the command is waiting to read `input`. True where that is unknown. */
bool platform_wants_input(pid_t session, const struct stat *input);

/* ru_maxrss in bytes. */
uint64_t platform_peak_bytes(long maxrss);
