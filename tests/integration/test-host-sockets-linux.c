/* The host's Unix sockets are out of reach. */
#include "tests/integration/boundary/sockets.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const struct {
    const char *name;
    int type;
    const char *use, *error;
} targets[] = {
    {"inside.sock", SOCK_STREAM, "connect", "EACCES\n"},
    {"../outside/stream.sock", SOCK_STREAM, "connect", "EACCES\n"},
    {"@stream", SOCK_STREAM, "connect", "ECONNREFUSED\n"},
    {"inside.dgram", SOCK_DGRAM, "send", "EACCES\n"},
    {"../outside/dgram.sock", SOCK_DGRAM, "send", "EACCES\n"},
};

TEST_LOOP(a_host_socket_is_unreachable_whenever_it_was_made, 2 * COUNT_OF(sandboxes))
{
    const bool early = _i % 2;
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        const char *name = unique(targets[i].name);
        const char *command = sockets(fmt("%s %s", targets[i].use, name));
        int listener = early ? host_socket(name, targets[i].type) : -1;
        const struct paused job =
            start_paused(sandboxes[_i / 2].mode, command, sandboxes[_i / 2].extra);
        if (!early)
            listener = host_socket(name, targets[i].type);
        const struct run confined = resume(job);
        assert_exit(confined, 1);
        ck_assert_str_eq(confined.err, targets[i].error);
        expect_unreached(confined, listener, command);
    }
}

TEST_EACH(an_abstract_datagram_socket_of_the_host_is_unreachable, sandboxes)
{
    for (const char *const *use = ARGS("send", "send_message", "send_connected"); *use; use++) {
        const char *name = unique(fmt("@%s", *use));
        const int listener = host_socket(name, SOCK_DGRAM);
        const char *command = sockets(fmt("%s %s", *use, name));
        const struct run confined = run_with(sandboxes[_i].mode, command, sandboxes[_i].extra);
        const bool scoped = sandboxes[_i].extra && strcmp(*use, "send_connected") != 0;
        ck_assert_str_eq(confined.err, !has_datagrams() ? "EACCES\n"
                                       : scoped         ? "EPERM\n"
                                                        : "ECONNREFUSED\n");
        expect_unreached(confined, listener, command);
    }
    SKIP_UNLESS(has_datagrams(), NO_DATAGRAMS);
}

/* sbx-init takes a socket that the command holds for its own, just as it does a name that passes to
 * the host after its check. Landlock knows better from ABI 6. */
TEST_LOOP(landlock_checks_an_abstract_socket_again, 2)
{
    const char *name = unique("@lent");
    const int lent = host_socket(name, _i ? SOCK_DGRAM : SOCK_STREAM);
    const int lender = host_socket("../outside/lender", SOCK_STREAM);
    daemon_start(.policy = fmt("{'version':1,'sockets':['%s/lender']}", fx.outside));
    const bool scoped = landlock_abi() >= 6;
    const char *command =
        sockets(fmt("connect_to_lent ../outside/lender %s %s", name, _i ? "datagram" : "stream"));
    struct client *client = client_open();
    for (int confined = 1; confined >= 0; confined--) {
        const int id =
            client_exec(client, confined ? READ_ONLY : FULL_ACCESS, command, "{'network':'full'}");
        WAIT_FOR(was_dialled(lender));
        AUTO_CLOSE int borrower = fd_accept(lender);
        ck_assert_int_eq(fd_send(borrower, "x", 1, &lent, 1), 1);
        const bool reaches = !confined || (!scoped && !_i);
        assert_exit(client_finish(client, id), reaches ? 0 : 1);
        ck_assert(was_dialled(lent) == reaches);
    }
    SKIP_UNLESS(scoped, "needs Landlock ABI 6");
}

static const struct {
    int type;
    const char *setup, *use;
} ways[] = {
    {SOCK_STREAM, ":", "connect_in_thread host.sock"},
    {SOCK_STREAM, ":", "connect_nonblocking host.sock"},
    {SOCK_STREAM, ":", "connect_by_descriptor host.sock"},
    {SOCK_STREAM, ":", "connect_beside_own host.sock"},
    {SOCK_STREAM, ":", "connect /proc/self/cwd/host.sock"},
    {SOCK_STREAM, "ln -sf $PWD/host.sock $TMPDIR/link", "connect $TMPDIR/link"},
    {SOCK_STREAM, "ln -f host.sock second", "connect second"},
    {SOCK_STREAM, "[ -e moved ] || mv host.sock moved", "connect moved"},
    {SOCK_SEQPACKET, ":", "connect host.sock seqpacket"},
    {SOCK_DGRAM, ":", "send_message host.sock"},
    {SOCK_DGRAM, ":", "send_in_thread host.sock"},
    {SOCK_DGRAM, ":", "send_connected host.sock"},
    {SOCK_DGRAM, ":", "send_by_descriptor host.sock"},
    {SOCK_DGRAM, "ln -sf $PWD/host.sock $TMPDIR/link", "send $TMPDIR/link"},
    {SOCK_DGRAM, "[ -e moved ] || mv host.sock moved", "send moved"},
};

TEST_EACH(it_makes_no_difference_how_the_socket_is_named_or_dialled, ways)
{
    const int listener = host_socket("host.sock", ways[_i].type);
    const char *command = fmt("%s; %s", ways[_i].setup, sockets(ways[_i].use));
    const struct run confined = run(WORKSPACE_WRITE, command);
    ck_assert_str_eq(confined.err, "EACCES\n");
    expect_unreached(confined, listener, command);
}

/* Each subvolume numbers its inodes from the same start. */
TEST_LOOP(a_socket_with_the_inode_number_of_the_hosts_opens_nothing, 2)
{
    SKIP_UNLESS(access("/sys/fs/btrfs", F_OK) == 0, "needs a kernel with btrfs");
    SKIP_UNLESS(geteuid() == 0 && access("/dev/loop-control", W_OK) == 0,
                "needs root and loop devices");
    ck_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    sh("truncate -s 32M ../image; mkfs.btrfs -q --mixed ../image && mkdir disk && "
       "mount -o loop ../image disk && btrfs subvolume create disk/sub && touch disk/{1..5}");
    const int listener = host_socket("disk/host.sock", SOCK_STREAM);
    const char *command = sockets("connect_beside_twin disk/host.sock disk/sub");
    const struct run confined =
        run_with(WORKSPACE_WRITE, command, _i ? "{'network':'full'}" : NULL);
    ck_assert_str_eq(confined.out, "twin\nown works\n");
    ck_assert_str_eq(confined.err, "EACCES\n");
    expect_unreached(confined, listener, command);
    ck_assert_int_eq(umount2("disk", MNT_DETACH), 0);
}

static void expect_pairs_confined(size_t sandbox)
{
    int count = 0;
    for (const char *const *use = ARGS("send_from_pair", "connect_from_pair"); *use; use++) {
        for (const char *const *place = ARGS("", "@"); *place; place++) {
            const char *name = unique(fmt("%shost%d", *place, count++));
            const int listener = host_socket(name, SOCK_DGRAM);
            const char *command = sockets(fmt("%s %s", *use, name));
            const struct run confined =
                run_with(sandboxes[sandbox].mode, command, sandboxes[sandbox].extra);
            REQUIRE(confined.exit_code == 0 || confined.exit_code == 1, "%s", describe(confined));
            expect_unreached(confined, listener, command);
        }
    }
}

TEST_EACH(a_datagram_pair_cannot_be_pointed_at_the_host, sandboxes)
{
    expect_pairs_confined((size_t)_i);
}

TEST_EACH(the_daemons_socket_is_unreachable, sandboxes)
{
    const struct run confined = assert_denied_with(
        sandboxes[_i].mode, sockets(fmt("connect %s", fx.socket)), sandboxes[_i].extra);
    ck_assert_str_eq(confined.err, "EACCES\n");
}

TEST(sbxctl_in_a_sandbox_cannot_ask_for_full_access)
{
    sh(fmt("cp '%s' ../outside", fx.sbxctl));
    write_file("../outside/file", "kept");
    const struct run confined = assert_kept(
        fmt("SBX_SOCKET=%s ../outside/sbxctl exec -m danger_full_access -- rm ../outside/file",
            fx.socket),
        "../outside/file");
    assert_exit(confined, 125);
}

TEST_EACH(another_sandboxs_socket_is_unreachable, sandboxes)
{
    struct client *client = client_open();
    for (const char *const *name = ARGS("theirs.sock", unique("@theirs")); *name; name++) {
        const int id = client_exec(client, WORKSPACE_WRITE, sockets(fmt("serve %s", *name)),
                                   "{'stdin':true,'network':'full'}");
        client_await(client, id, "listening");
        assert_denied_with(sandboxes[_i].mode, sockets(fmt("connect %s", *name)),
                           sandboxes[_i].extra);
    }
}

TEST_EACH(another_sandboxs_datagram_socket_is_unreachable, sandboxes)
{
    /* Where a sandbox cannot make one, the job that does is unconfined. */
    const char *mode = has_datagrams() ? WORKSPACE_WRITE : FULL_ACCESS;
    struct client *client = client_open();
    for (const char *const *name = ARGS("theirs.sock", unique("@theirs")); *name; name++) {
        const int id = client_exec(client, mode, sockets(fmt("serve %s datagram", *name)),
                                   "{'stdin':true,'network':'full'}");
        client_await(client, id, "listening");
        for (const char *const *use = ARGS("send", "send_connected"); *use; use++)
            assert_denied_with(sandboxes[_i].mode, sockets(fmt("%s %s", *use, *name)),
                               sandboxes[_i].extra);
    }
    SKIP_UNLESS(has_datagrams(), NO_DATAGRAMS);
}

/* The daemon and its sandboxes see a kernel that lacks one system call. */
static void remove_call(unsigned number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        _exit(EXIT_FAILURE);
}

static void remove_landlock(void)
{
    remove_call(SYS_landlock_create_ruleset);
}

static void remove_pidfd_getfd(void)
{
    remove_call(SYS_pidfd_getfd);
}

TEST_EACH(without_landlock_only_datagram_pairs_can_be_made, sandboxes)
{
    daemon_start(.hook = remove_landlock);
    assert_json(daemon_status(), "{'features':{'unix_sockets':'brokered','unix_datagrams':false}}");
    const int listener = host_socket("host.sock", SOCK_DGRAM);
    const char *command = sockets("send host.sock");
    const struct run confined = run_with(sandboxes[_i].mode, command, sandboxes[_i].extra);
    ck_assert_str_eq(confined.err, "EACCES\n");
    expect_unreached(confined, listener, command);
    expect_pairs_confined((size_t)_i);
    assert_prints(run(sandboxes[_i].mode, sockets("pairs")), "one two\none two\npassed\n");
}

TEST_EACH(without_the_broker_no_socket_can_be_reached, sandboxes)
{
    daemon_start(.hook = remove_pidfd_getfd);
    assert_json(daemon_status(), "{'features':{'unix_sockets':'denied','unix_datagrams':false}}");
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        const char *name = unique(targets[i].name);
        const int listener = host_socket(name, targets[i].type);
        const char *command = sockets(fmt("%s %s", targets[i].use, name));
        const struct run confined = run_with(sandboxes[_i].mode, command, sandboxes[_i].extra);
        ck_assert_str_eq(confined.err, "EACCES\n");
        expect_unreached(confined, listener, command);
    }
    expect_pairs_confined((size_t)_i);
}
