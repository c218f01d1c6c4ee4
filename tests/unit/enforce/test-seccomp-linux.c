/* The seccomp program, evaluated as data: no call is made. This reaches what a real call cannot
 * show, because it has no harmless control or needs another kernel. */
#include "src/enforce/kernel.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define ALLOW SECCOMP_RET_ALLOW
#define NOTIFY SECCOMP_RET_USER_NOTIF
#define FAIL(error) (SECCOMP_RET_ERRNO | (error))
#define HIGH_BIT (UINT64_C(1) << 32) /* which the kernel drops from an int argument */
#define X32_BIT 0x40000000

static bool jumps(const struct sock_filter *op, uint32_t value)
{
    switch (op->code) {
    case BPF_JMP | BPF_JEQ | BPF_K:
        return value == op->k;
    case BPF_JMP | BPF_JGT | BPF_K:
        return value > op->k;
    default:
        ck_assert_uint_eq(op->code, BPF_JMP | BPF_JGE | BPF_K);
        return value >= op->k;
    }
}

static uint32_t evaluate(const struct buf *program, struct seccomp_data call)
{
    uint32_t value = 0;
    for (const struct sock_filter *op = (const void *)program->data;; op++) {
        if (op->code == (BPF_RET | BPF_K))
            return op->k;
        if (op->code == (BPF_LD | BPF_W | BPF_ABS))
            memcpy(&value, (const char *)&call + op->k, sizeof(value));
        else if (op->code == (BPF_ALU | BPF_AND | BPF_K))
            value &= op->k;
        else if (op->code == (BPF_JMP | BPF_JA))
            op += op->k;
        else
            op += jumps(op, value) ? op->jt : op->jf;
    }
}

static struct buf filter(bool broker, bool nested_userns, bool explain)
{
    struct buf program = {0};
    struct error err;
    ck_assert_msg(kernel_filter(&(struct kernel){.seccomp = true, .broker = broker}, nested_userns,
                                explain, false, &program, &err),
                  "%s", err.text);
    return program;
}

static uint32_t answer(const struct buf *program, int number, uint64_t first, uint64_t second)
{
    return evaluate(program, (struct seccomp_data){.nr = number,
                                                   .arch = seccomp_arch_native(),
                                                   .args = {first, second}});
}

#define EXPECT(program, name, first, second, wanted)                                               \
    ck_assert_uint_eq(answer(program, SYS_##name, first, second), wanted)

/* Under each combination of the filter's three options. */
START_TEST(some_answers_never_change)
{
    static const int forbidden[] = {SYS_mount,
                                    SYS_umount2,
                                    SYS_pivot_root,
                                    SYS_bpf,
                                    SYS_perf_event_open,
                                    SYS_userfaultfd,
                                    SYS_open_by_handle_at,
                                    SYS_syslog,
                                    SYS_init_module,
                                    SYS_finit_module,
                                    SYS_delete_module,
                                    SYS_kexec_load,
                                    SYS_kexec_file_load,
                                    SYS_swapon,
                                    SYS_swapoff,
                                    SYS_reboot,
                                    SYS_acct,
                                    SYS_quotactl};
    static const int absent[] = {SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register,
                                 SYS_keyctl,         SYS_add_key,        SYS_request_key,
                                 SYS_clone3,         SYS_open_tree,      SYS_move_mount,
                                 SYS_fsopen,         SYS_fsconfig,       SYS_fsmount,
                                 SYS_fspick,         SYS_mount_setattr};
    AUTO_BUF struct buf program = filter(_i & 1, _i & 2, _i & 4);
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        ck_assert_uint_eq(answer(&program, forbidden[i], 0, 0), FAIL(EPERM));
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        ck_assert_uint_eq(answer(&program, absent[i], 0, 0), FAIL(ENOSYS));
    EXPECT(&program, ioctl, 0, TIOCSTI | HIGH_BIT, FAIL(EPERM));
    EXPECT(&program, ioctl, 0, TIOCLINUX, FAIL(EPERM));
    EXPECT(&program, ioctl, 0, TIOCGWINSZ, ALLOW);
    EXPECT(&program, fcntl, 0, 1040 /* F_SETDELEG */, FAIL(EINVAL));
    EXPECT(&program, socket, AF_VSOCK, SOCK_STREAM, FAIL(EAFNOSUPPORT));
    EXPECT(&program, socket, AF_PACKET, SOCK_RAW, FAIL(EAFNOSUPPORT));
    EXPECT(&program, socket, AF_UNIX | HIGH_BIT, SOCK_DGRAM, FAIL(EAFNOSUPPORT));
    EXPECT(&program, socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | HIGH_BIT, FAIL(EACCES));
    EXPECT(&program, socket, AF_UNIX, SOCK_RAW, FAIL(EACCES));
    EXPECT(&program, socket, AF_INET, SOCK_DGRAM, ALLOW);
    EXPECT(&program, socket, AF_INET6, SOCK_STREAM, ALLOW);
    EXPECT(&program, socket, AF_NETLINK, SOCK_RAW, ALLOW);
    EXPECT(&program, socketpair, AF_UNIX, SOCK_STREAM, ALLOW);
    EXPECT(&program, clone, SIGCHLD, 0, ALLOW);
    EXPECT(&program, ptrace, 0, 0, ALLOW);
}

START_TEST(every_call_of_a_foreign_abi_is_absent)
{
    AUTO_BUF struct buf program = filter(true, false, false);
    ck_assert_uint_eq(evaluate(&program, (struct seccomp_data){.nr = 20, .arch = AUDIT_ARCH_I386}),
                      FAIL(ENOSYS));
    ck_assert_uint_eq(evaluate(&program, (struct seccomp_data){.nr = 20, .arch = AUDIT_ARCH_ARM}),
                      FAIL(ENOSYS));
#ifdef __x86_64__
    ck_assert_uint_eq(answer(&program, SYS_connect | X32_BIT, 0, 0), FAIL(ENOSYS));
#endif
}

START_TEST(user_namespaces_need_their_grant)
{
    AUTO_BUF struct buf program = filter(true, _i, false);
    const uint32_t wanted = _i ? ALLOW : FAIL(EPERM);
    EXPECT(&program, unshare, CLONE_NEWUSER | CLONE_NEWNS, 0, wanted);
    EXPECT(&program, clone, CLONE_NEWUSER | SIGCHLD, 0, wanted);
    EXPECT(&program, setns, 0, 0, wanted);
}

START_TEST(without_the_broker_no_unix_socket_can_be_dialled)
{
    AUTO_BUF struct buf brokered = filter(true, false, false);
    AUTO_BUF struct buf bare = filter(false, false, false);
    EXPECT(&brokered, socket, AF_UNIX, SOCK_STREAM, ALLOW);
    EXPECT(&brokered, connect, 0, 0, NOTIFY);
    EXPECT(&brokered, socketpair, AF_UNIX, SOCK_DGRAM, NOTIFY);
    EXPECT(&bare, socket, AF_UNIX, SOCK_STREAM, FAIL(EACCES));
    EXPECT(&bare, socket, AF_UNIX, SOCK_SEQPACKET, FAIL(EACCES));
    EXPECT(&bare, socketpair, AF_UNIX, SOCK_DGRAM, FAIL(EACCES));
    EXPECT(&bare, connect, 0, 0, ALLOW);
}

START_TEST(datagrams_are_left_to_landlock_where_it_can_confine_them)
{
    AUTO_BUF struct buf program = {0};
    struct error err;
    ck_assert(kernel_filter(&(struct kernel){.seccomp = true, .broker = true, .datagrams = true},
                            false, false, false, &program, &err));
    EXPECT(&program, socket, AF_UNIX, SOCK_DGRAM, ALLOW);
    EXPECT(&program, socketpair, AF_UNIX, SOCK_DGRAM, ALLOW);
    EXPECT(&program, socket, AF_VSOCK, SOCK_DGRAM, FAIL(EAFNOSUPPORT));
    EXPECT(&program, connect, 0, 0, NOTIFY);
}

/* The daemon keeps the buffer, so one failed allocation must not end its network for good. */
START_TEST(a_filter_that_ran_out_of_memory_can_be_built_again)
{
    AUTO_BUF struct buf filter = {.failed = true};
    struct error err;
    ck_assert(!kernel_proxy_filter(&filter, &err));
    ck_assert(kernel_proxy_filter(&filter, &err));
    ck_assert_uint_gt(filter.length, 0);
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, a_filter_that_ran_out_of_memory_can_be_built_again);
    tcase_add_loop_test(tests, some_answers_never_change, 0, 8);
    tcase_add_test(tests, every_call_of_a_foreign_abi_is_absent);
    tcase_add_loop_test(tests, user_namespaces_need_their_grant, 0, 2);
    tcase_add_test(tests, without_the_broker_no_unix_socket_can_be_dialled);
    tcase_add_test(tests, datagrams_are_left_to_landlock_where_it_can_confine_them);
}
