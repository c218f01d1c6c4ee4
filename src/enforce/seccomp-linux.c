/* The seccomp filter. Each refusal is an errno that programs already fall back from. */
#include "src/enforce/kernel.h"
#include "src/os/fd.h"
#include "src/os/write-calls-linux.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Newer than some libseccomp; the number is the same on x86-64 and arm64. */
#define NUMBER_OPEN_TREE_ATTR 467
#ifndef F_SETDELEG
#define F_SETDELEG 1040 /* since Linux 6.19 */
#endif
#define LOW_32 0xffffffffU
#define SOCKET_TYPE 0xfU

struct builder {
    scmp_filter_ctx filter;
    int error;
};

static const int forbidden[] = {
    SYS_mount,       SYS_umount2,      SYS_pivot_root,      SYS_open_by_handle_at,
    SYS_bpf,         SYS_userfaultfd,  SYS_perf_event_open, SYS_syslog,
    SYS_init_module, SYS_finit_module, SYS_delete_module,   SYS_kexec_load,
    SYS_swapon,      SYS_swapoff,      SYS_reboot,          SYS_kexec_file_load,
    SYS_acct,        SYS_quotactl,
};

/* clone3 is here because its flags are in memory, where a filter cannot look. */
static const int absent[] = {
    SYS_clone3,     SYS_io_uring_setup, SYS_io_uring_enter,    SYS_io_uring_register,
    SYS_keyctl,     SYS_add_key,        SYS_request_key,       SYS_open_tree,
    SYS_move_mount, SYS_fsopen,         SYS_fsconfig,          SYS_fsmount,
    SYS_fspick,     SYS_mount_setattr,  NUMBER_OPEN_TREE_ATTR,
};

static void add(struct builder *builder, uint32_t action, int call, unsigned count,
                const struct scmp_arg_cmp *conditions)
{
    if (!builder->error)
        builder->error = -seccomp_rule_add_array(builder->filter, action, call, count, conditions);
}

static struct scmp_arg_cmp bits(unsigned argument, uint64_t mask, uint64_t value)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

static void add_if(struct builder *builder, uint32_t action, int call,
                   struct scmp_arg_cmp condition)
{
    add(builder, action, call, 1, &condition);
}

static void restrict_families(struct builder *builder, int call)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    add_if(builder, refuse, call, (struct scmp_arg_cmp){0, SCMP_CMP_GT, AF_NETLINK, 0});
    for (unsigned family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            add_if(builder, refuse, call, (struct scmp_arg_cmp){0, SCMP_CMP_EQ, family, 0});
}

static void restrict_sockets(struct builder *builder, const struct kernel *kernel)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EACCES);
    const struct scmp_arg_cmp local = {0, SCMP_CMP_EQ, AF_UNIX, 0};
    restrict_families(builder, SYS_socket);
    restrict_families(builder, SYS_socketpair);
    if (kernel->broker) {
        add(builder, SCMP_ACT_NOTIFY, SYS_connect, 0, NULL);
        /* The broker cannot serve a process that is not dumpable, so none becomes so. */
        add_if(builder, SCMP_ACT_ERRNO(0), SYS_prctl, bits(0, LOW_32, PR_SET_DUMPABLE));
    } else {
        add_if(builder, refuse, SYS_socket, local);
    }
    if (kernel->datagrams)
        return;
    /* A datagram carries its address past connect(). SOCK_RAW is another name for SOCK_DGRAM. */
    for (unsigned type = SOCK_DGRAM; type <= SOCK_RAW; type++) {
        const struct scmp_arg_cmp datagram[] = {local, bits(1, SOCKET_TYPE, type)};
        add(builder, kernel->broker ? SCMP_ACT_NOTIFY : refuse, SYS_socketpair, 2, datagram);
        if (kernel->broker)
            add(builder, refuse, SYS_socket, 2, datagram);
    }
}

static void observe_writes(struct builder *builder)
{
    static const unsigned writing[] = {O_WRONLY, O_RDWR, O_CREAT};
    for (const struct write_call *call = write_calls; call < write_calls + COUNT_OF(write_calls);
         call++) {
        if (call->flags < 0)
            add(builder, SCMP_ACT_NOTIFY, call->number, 0, NULL);
        for (size_t i = 0; call->flags >= 0 && i < COUNT_OF(writing); i++)
            add_if(builder, SCMP_ACT_NOTIFY, call->number,
                   bits((unsigned)call->flags, writing[i], writing[i]));
    }
}

/* These hold a pipe's lock while they wait for a socket, which would stop the daemon at the pipe's
 * other end. With an offset, the other side is a file that does not wait. */
static void restrict_splicing(struct builder *builder)
{
    const struct scmp_arg_cmp no_offsets[] = {{1, SCMP_CMP_EQ, 0, 0}, {3, SCMP_CMP_EQ, 0, 0}};
    add(builder, SCMP_ACT_ERRNO(EINVAL), SYS_splice, 2, no_offsets);
    add_if(builder, SCMP_ACT_ERRNO(EINVAL), SYS_sendfile,
           (struct scmp_arg_cmp){2, SCMP_CMP_EQ, 0, 0});
}

static void add_rules(struct builder *builder, const struct kernel *kernel, bool nested_userns)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        add(builder, refuse, forbidden[i], 0, NULL);
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        add(builder, SCMP_ACT_ERRNO(ENOSYS), absent[i], 0, NULL);
    if (!nested_userns) {
        add_if(builder, refuse, SYS_unshare, bits(0, CLONE_NEWUSER, CLONE_NEWUSER));
        add_if(builder, refuse, SYS_clone, bits(0, CLONE_NEWUSER, CLONE_NEWUSER));
        add(builder, refuse, SYS_setns, 0, NULL);
    }
    const struct scmp_arg_cmp limits_init[] = {bits(0, LOW_32, 1), {2, SCMP_CMP_NE, 0, 0}};
    add(builder, refuse, SYS_prlimit64, 2, limits_init);
    add_if(builder, refuse, SYS_ioctl, bits(1, LOW_32, TIOCSTI));
    add_if(builder, refuse, SYS_ioctl, bits(1, LOW_32, TIOCLINUX));
    /* A lease or a delegation needs only read access, and holds up others who use the file. */
    add_if(builder, SCMP_ACT_ERRNO(EINVAL), SYS_fcntl, bits(1, LOW_32, F_SETLEASE));
    add_if(builder, SCMP_ACT_ERRNO(EINVAL), SYS_fcntl, bits(1, LOW_32, F_SETDELEG));
    restrict_sockets(builder, kernel);
    restrict_splicing(builder);
}

/* libseccomp probes the kernel once, and would keep the result of a probe that failed for lack of
 * memory. kernel_probe has decided already, so it is told the level that has every action. */
static scmp_filter_ctx new_filter(uint32_t default_action)
{
    seccomp_api_set(5);
    return seccomp_init(default_action);
}

static int export_program(scmp_filter_ctx filter, struct buf *out)
{
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    if (fd < 0)
        return errno;
    const int error = -seccomp_export_bpf(filter, fd);
    const off_t size = lseek(fd, 0, SEEK_CUR);
    if (error || size <= 0)
        return error ? error : EIO;
    char *room = buf_reserve(out, (size_t)size);
    if (!room || pread(fd, room, (size_t)size, 0) != size)
        return ENOMEM;
    buf_commit(out, (size_t)size);
    return 0;
}

static bool finish(const struct builder *builder, struct buf *out, struct error *err)
{
    const int error = builder->error ? builder->error : export_program(builder->filter, out);
    seccomp_release(builder->filter);
    if (error)
        buf_free(out);
    return !error ||
           error_set(err, ERROR_EXECUTION, "cannot build the seccomp filter: %s", strerror(error));
}

bool kernel_filter(const struct kernel *kernel, bool nested_userns, bool explain, bool proxied,
                   struct buf *out, struct error *err)
{
    struct builder builder = {.filter = new_filter(SCMP_ACT_ALLOW)};
    if (!builder.filter)
        return error_no_memory(err);
    /* The filter knows only the native ABI, so i386, x32 and arm32 calls all get this. */
    builder.error =
        -seccomp_attr_set(builder.filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    add_rules(&builder, kernel, nested_userns);
    if (explain && kernel->broker)
        observe_writes(&builder);
    /* A connection that is led to the proxy must seem to have the peer that was dialled. */
    if (proxied && kernel->broker)
        add(&builder, SCMP_ACT_NOTIFY, SYS_getpeername, 0, NULL);
    return finish(&builder, out, err);
}

/* Nothing here takes a path, makes a socket or a process, or reaches another process. A send with
 * MSG_FASTOPEN would connect a socket anew, and sendmsg could pass the daemon one whose close
 * blocks. */
bool kernel_proxy_filter(struct buf *out, struct error *err)
{
    static const char *const calls[] = {
        "read",        "readv",          "write",         "writev",       "recvmsg",
        "recvfrom",    "splice",         "pipe2",         "shutdown",     "close",
        "getsockopt",  "setsockopt",     "epoll_create1", "epoll_ctl",    "epoll_wait",
        "epoll_pwait", "eventfd2",       "brk",           "munmap",       "mremap",
        "madvise",     "futex",          "clock_gettime", "clock_getres", "gettimeofday",
        "time",        "getrandom",      "getpid",        "gettid",       "uname",
        "sched_yield", "rt_sigprocmask", "rt_sigreturn",  "sigaltstack",  "restart_syscall",
        "exit_group"};
    static const struct {
        int call;
        unsigned argument;
        uint64_t mask, value;
    } conditional[] = {{SYS_sendto, 3, MSG_FASTOPEN, 0}, {SYS_mmap, 2, PROT_EXEC, 0},
                       {SYS_mprotect, 2, PROT_EXEC, 0},  {SYS_fcntl, 1, LOW_32, F_GETFL},
                       {SYS_fcntl, 1, LOW_32, F_SETFL},  {SYS_fcntl, 1, LOW_32, F_GETFD},
                       {SYS_fcntl, 1, LOW_32, F_SETFD},  {SYS_fcntl, 1, LOW_32, F_SETPIPE_SZ},
                       {SYS_ioctl, 1, LOW_32, FIONBIO},  {SYS_ioctl, 1, LOW_32, FIONREAD},
                       {SYS_ioctl, 1, LOW_32, TIOCOUTQ}};
    struct builder builder = {.filter = new_filter(SCMP_ACT_ERRNO(EPERM))};
    if (!builder.filter)
        return error_no_memory(err);
    /* By name, since not every architecture has them all. */
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (seccomp_syscall_resolve_name(calls[i]) >= 0)
            add(&builder, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(calls[i]), 0, NULL);
    for (size_t i = 0; i < COUNT_OF(conditional); i++)
        add_if(&builder, SCMP_ACT_ALLOW, conditional[i].call,
               bits(conditional[i].argument, conditional[i].mask, conditional[i].value));
    return finish(&builder, out, err);
}
