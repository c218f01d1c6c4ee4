/* Without pid namespaces or subreapers, a command is its process group. */
#include "daemon/init/platform.h"

#include "daemon/init/control.h"

#include <errno.h>
#include <signal.h>

void platform_join(char *const *argv)
{
    (void)argv;
    errno = ENOTSUP;
    fail_setup("this system has no namespaces");
}

size_t platform_prepare(const struct settings *settings, int fds[3])
{
    fds[0] = -1;
    errno = ENOTSUP;
    if (settings->config.flags & CONTROL_CONFINED)
        fail_setup("this system has no namespaces");
    return 0;
}

void platform_set_proxy(uint16_t port)
{
    (void)port;
}

void platform_finish(const struct settings *settings)
{
    (void)settings;
}

bool platform_signal(const struct settings *settings, pid_t session, bool everything, int signal)
{
    (void)settings;
    (void)everything;
    return session > 0 && killpg(session, signal) == 0;
}

bool platform_wants_input(pid_t session, const struct stat *input)
{
    (void)session;
    (void)input;
    return true;
}

uint64_t platform_peak_bytes(long maxrss)
{
    return (uint64_t)maxrss;
}
