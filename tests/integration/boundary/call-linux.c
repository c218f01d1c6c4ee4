/* usage: call NAME. Makes one system call, and prints 0 or its errno. Unconfined, each call
 * changes nothing but this process. */
#include "src/base/macro.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define USERFAULTFD_USER_MODE_ONLY 1
#define I386_GETPID 20

static void require(int done, const char *step)
{
    if (!done) {
        perror(step);
        exit(2);
    }
}

static long reap(long child)
{
    if (child == 0)
        _exit(0);
    return child < 0 ? child : wait(NULL);
}

/* With every capability in namespaces of its own, so that only the filter can refuse. */
static void become_privileged(void)
{
    require(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "unshare");
}

static long call_unshare(void)
{
    return unshare(CLONE_NEWUSER);
}

static long call_clone(void)
{
    return reap(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0L, 0L, 0L, 0L));
}

static long call_clone3(void)
{
    uint64_t arguments[8] = {[0] = CLONE_NEWUSER, [4] = SIGCHLD};
    return reap(syscall(SYS_clone3, arguments, sizeof(arguments)));
}

static long call_setns(void)
{
    return setns(-1, CLONE_NEWUSER);
}

static long call_mount(void)
{
    become_privileged();
    return mount("none", ".", "tmpfs", 0, NULL);
}

static long call_umount(void)
{
    become_privileged();
    return umount2("missing", 0);
}

static long call_pivot_root(void)
{
    become_privileged();
    return syscall(SYS_pivot_root, "missing", "missing");
}

static long call_fsopen(void)
{
    become_privileged();
    return syscall(SYS_fsopen, "tmpfs", 0);
}

static long call_open_tree(void)
{
    return syscall(SYS_open_tree, AT_FDCWD, ".", 0);
}

static long call_io_uring(void)
{
    return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
}

/* No such command. Newer kernels read its high bits as flags, so those stay clear. */
static long call_bpf(void)
{
    return syscall(SYS_bpf, 0xfff, NULL, 0);
}

static long call_perf(void)
{
    return syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0L);
}

static long call_userfaultfd(void)
{
    return syscall(SYS_userfaultfd, USERFAULTFD_USER_MODE_ONLY);
}

static long call_add_key(void)
{
    return syscall(SYS_add_key, "user", "sbx-test", "x", 1L, KEY_SPEC_THREAD_KEYRING);
}

static long call_keyctl(void)
{
    return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1L);
}

static long call_vsock(void)
{
    return socket(AF_VSOCK, SOCK_STREAM, 0);
}

/* A new terminal that only this process has. */
static int own_terminal(void)
{
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    require(master >= 0 && unlockpt(master) == 0 && setsid() > 0, "posix_openpt");
    const int terminal = open(ptsname(master), O_RDWR);
    require(terminal >= 0, "open");
    signal(SIGHUP, SIG_IGN);
    return terminal;
}

static long call_lease(void)
{
    char name[] = "/tmp/lease.XXXXXX";
    const int fd = mkstemp(name);
    require(fd >= 0 && unlink(name) == 0, "mkstemp");
    return fcntl(fd, F_SETLEASE, F_WRLCK);
}

static long call_tiocsti(void)
{
    return ioctl(own_terminal(), TIOCSTI, "x");
}

/* The kernel reads only the low half of the request. */
static long call_tiocsti_wide(void)
{
    return syscall(SYS_ioctl, own_terminal(), TIOCSTI | UINT64_C(1) << 32, "x");
}

static long call_tioclinux(void)
{
    return ioctl(own_terminal(), TIOCLINUX, "");
}

#ifdef __x86_64__
static void lacks_i386(int number)
{
    (void)number;
    _exit(write(STDOUT_FILENO, "38\n", 3) != 3); /* ENOSYS */
}

static long call_i386(void)
{
    int result = I386_GETPID;
    signal(SIGSEGV, lacks_i386);
    __asm__ volatile("int $0x80" : "+a"(result) : : "memory", "r8", "r9", "r10", "r11");
    errno = -result;
    return result;
}
#endif

static const struct {
    const char *name;
    long (*make)(void);
} calls[] = {
    {"unshare", call_unshare},
    {"clone", call_clone},
    {"clone3", call_clone3},
    {"setns", call_setns},
    {"mount", call_mount},
    {"umount", call_umount},
    {"pivot_root", call_pivot_root},
    {"fsopen", call_fsopen},
    {"open_tree", call_open_tree},
    {"io_uring", call_io_uring},
    {"bpf", call_bpf},
    {"perf", call_perf},
    {"userfaultfd", call_userfaultfd},
    {"add_key", call_add_key},
    {"keyctl", call_keyctl},
    {"vsock", call_vsock},
    {"lease", call_lease},
    {"tiocsti", call_tiocsti},
    {"tiocsti_wide", call_tiocsti_wide},
    {"tioclinux", call_tioclinux},
#ifdef __x86_64__
    {"i386", call_i386},
#endif
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < COUNT_OF(calls); i++)
        if (strcmp(argv[1], calls[i].name) == 0)
            return printf("%d\n", calls[i].make() < 0 ? errno : 0) < 0;
    fputs("usage: call NAME\n", stderr);
    return 2;
}
