/* Confines sbx-init from the inside on Linux, and finds the processes to signal. */
#include "daemon/init/platform.h"

#include "daemon/init/control.h"
#include "daemon/init/linux/broker.h"
#include "daemon/init/linux/divert.h"
#include "daemon/init/linux/landlock.h"
#include "daemon/init/linux/lookup.h"
#include "daemon/init/linux/tree.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/nsfs.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A program that only posed as bubblewrap would start sbx-init unconfined, so the confinement is
 * checked from inside before any command runs. */
static void check_isolation(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2] = {0};
    errno = EPERM;
    if (getpid() != 1)
        fail_setup("not started in a pid namespace of its own");
    if (syscall(SYS_capget, &header, held) != 0 || held[0].permitted || held[1].permitted)
        fail_setup("capabilities were not dropped");
}

static void cap_processes(uint32_t pid_max)
{
    char text[16];
    snprintf(text, sizeof(text), "%u", pid_max);
    if (pid_max && !file_write("/proc/sys/kernel/pid_max", text))
        fail_setup("cannot cap the number of processes");
}

/* Filters this thread, and so every command; the broker's threads stay free to connect. */
static void install_filter(const struct settings *settings)
{
    const struct sock_fprog program = {
        .len = (unsigned short)(settings->config.filter_size / sizeof(struct sock_filter)),
        .filter = settings->filter};
    const bool brokered = settings->config.flags & CONTROL_BROKER;
    const unsigned long flags = brokered ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0;
    long listener = -1;
    if (brokered)
        listener =
            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | BROKER_WAIT_KILLABLE, &program);
    if (listener < 0)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (listener < 0)
        fail_setup("cannot install the seccomp filter");
    if (brokered)
        broker_listen((int)listener);
}

/* This runs on the host. It becomes root in the user namespace that owns the network, which gives
 * it no right that the daemon lacks. */
void platform_join(char *const *argv)
{
    const int owner = ioctl(CONTROL_JOIN_FD, NS_GET_USERNS);
    if (owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 &&
        setns(CONTROL_JOIN_FD, CLONE_NEWNET) == 0 && close(CONTROL_JOIN_FD) == 0)
        execv(argv[0], argv);
    fail_setup("cannot start bubblewrap in the open sandbox's network");
}

size_t platform_prepare(const struct settings *settings, int fds[3])
{
    const uint32_t flags = settings->config.flags;
    if (!(flags & (CONTROL_CONFINED | CONTROL_PORTABLE)) && prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        fail_setup("cannot become a subreaper");
    if (flags & CONTROL_CONFINED) {
        check_isolation();
        cap_processes(settings->config.pid_max);
    }
    if (prctl(PR_SET_DUMPABLE, 0) != 0)
        fail_setup("cannot keep debuggers out");
    if (!(flags & CONTROL_CONFINED))
        return 0;

    /* Commands inherit this. The host's own /dev/null is on a mount where root could chmod it. */
    AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    fds[0] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    fds[1] = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (fds[0] < 0 || fds[1] < 0 || dup2(null, STDIN_FILENO) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_close_range, CONTROL_FD, ~0U, 4 /* CLOSE_RANGE_CLOEXEC */) != 0)
        fail_setup("cannot prepare the sandbox");
    landlock_scope(settings);
    divert_set_proxy((uint16_t)settings->config.proxy_port);
    if (flags & CONTROL_NAME_SERVER)
        fds[2] = lookup_start();
    if (flags & CONTROL_BROKER)
        broker_start(settings, broker_answer);
    if (!(flags & CONTROL_LATE_MOUNTS))
        landlock_apply(settings);
    install_filter(settings);
    return flags & CONTROL_NAME_SERVER ? 3 : 2;
}

void platform_set_proxy(uint16_t port)
{
    divert_set_proxy(port);
}

/* A Landlock rule does not reach through a mount that is made on its directory later. */
void platform_finish(const struct settings *settings)
{
    static bool finished;
    if (!finished && (settings->config.flags & CONTROL_LATE_MOUNTS))
        landlock_apply(settings);
    finished = true;
}

bool platform_signal(const struct settings *settings, pid_t session, bool everything, int signal)
{
    if (settings->config.flags & CONTROL_PORTABLE)
        return session > 0 && killpg(session, signal) == 0;
    if (everything && (settings->config.flags & CONTROL_CONFINED))
        return kill(-1, signal) == 0;

    /* The group is signalled as a whole, which a fork cannot slip past. */
    const struct pids pids = tree_collect(everything ? 0 : session);
    bool in_group = false;
    for (size_t i = 0; i < pids.count; i++) {
        if (getpgid(pids.items[i]) == session)
            in_group = true;
        else
            kill(pids.items[i], signal);
    }
    if (session > 0 && (in_group || pids.count == 0))
        in_group |= killpg(session, signal) == 0;
    free(pids.items);
    return in_group || pids.count > 0;
}

uint64_t platform_peak_bytes(long maxrss)
{
    return (uint64_t)maxrss * KIB;
}
