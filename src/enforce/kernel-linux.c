#include "src/enforce/kernel.h"

#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/unix-diag-linux.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* From Linux 7.1, Landlock tells a sandbox's own Unix sockets from those of others. */
#define LANDLOCK_UNIX_ABI 9

static bool release_at_least(unsigned long major, unsigned long minor)
{
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *rest = NULL;
    const unsigned long first = strtoul(system.release, &rest, 10);
    return first != major ? first > major : *rest == '.' && strtoul(rest + 1, NULL, 10) >= minor;
}

static bool has_action(uint32_t action)
{
    return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

static bool can_borrow_descriptors(void)
{
    AUTO_CLOSE int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    AUTO_CLOSE int copy = self < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, self, self, 0);
    /* From level 2, Yama refuses even a parent. */
    AUTO_BUF struct buf yama = {0};
    file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &yama);
    return copy >= 0 && strtol(buf_text(&yama), NULL, 10) < 2;
}

static bool can_list_unix_sockets(void)
{
    struct {
        struct nlmsghdr header;
        int error;
    } reply;
    AUTO_CLOSE int diag = unix_diag_open();
    return unix_diag_ask(diag, 0, 0, 0) && recv(diag, &reply, sizeof(reply), 0) == sizeof(reply) &&
           reply.header.nlmsg_type == NLMSG_DONE && reply.error == 0;
}

int kernel_socket_lister(void)
{
    return unix_diag_open();
}

struct kernel kernel_probe(void)
{
    /* Landlock's first ABI cannot allow renames between directories. */
    const long landlock = syscall(SYS_landlock_create_ruleset, NULL, 0, 1 /* the version */);
    const bool broker =
        has_action(SECCOMP_RET_USER_NOTIF) && can_borrow_descriptors() && can_list_unix_sockets();
    return (struct kernel){
        .seccomp = has_action(SECCOMP_RET_ERRNO),
        .broker = broker,
        .datagrams = broker && landlock >= LANDLOCK_UNIX_ABI,
        .counts_per_sandbox = release_at_least(5, 14),
        .pid_max = release_at_least(6, 14),
        .landlock = landlock >= 2 ? (unsigned)landlock : 0,
    };
}

uint64_t kernel_task_count(void)
{
    AUTO_BUF struct buf load = {0};
    file_read("/proc/loadavg", 256, &load);
    const char *total = strchr(buf_text(&load), '/');
    return total ? strtoull(total + 1, NULL, 10) : 0;
}
