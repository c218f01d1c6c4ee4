/* What a command can ask of the kernel. The unit test `filter-linux` covers the calls that have no
 * harmless control, such as reboot. */
#include "tests/integration/boundary/checks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ipc.h>
#include <sys/shm.h>
#include <sys/stat.h>

/* The errno of boundary/call-linux.c's call, unconfined when `mode` is NULL. */
static int errno_of(const char *mode, const char *name)
{
    if (!exists("call"))
        assert_ok(program("cp", fmt("%s/tests/integration/call", fx.build), "call"));
    const char *command = fmt("./call %s; exit", name);
    const struct run ended = mode ? run(mode, command) : unconfined(command);
    assert_ok(ended);
    return (int)strtol(ended.out, NULL, 10);
}

static const struct refusal {
    const char *name;
    int error;
    int control;   /* the errno unconfined */
    bool optional; /* some kernels lack it or have it switched off */
} refusals[] = {
    {"unshare", EPERM, 0, false},        {"clone", EPERM, 0, false},
    {"clone3", ENOSYS, 0, true},         {"setns", EPERM, EBADF, false},
    {"open_tree", ENOSYS, 0, false},     {"io_uring", ENOSYS, 0, true},
    {"bpf", EPERM, EINVAL, true},        {"perf", EPERM, EFAULT, true},
    {"userfaultfd", EPERM, 0, true},     {"add_key", ENOSYS, 0, true},
    {"keyctl", ENOSYS, 0, true},         {"vsock", EAFNOSUPPORT, 0, true},
    {"tiocsti", EPERM, 0, true},         {"tiocsti_wide", EPERM, 0, true},
    {"tioclinux", EPERM, ENOTTY, false}, {"lease", EINVAL, 0, true},
#ifdef __x86_64__
    {"i386", ENOSYS, 0, true},
#endif
};

/* Returns the errno of the control, which only an optional call may get wrong. */
static int expect_refusal(const char *mode, const struct refusal *refusal)
{
    const int confined = errno_of(mode, refusal->name), control = errno_of(NULL, refusal->name);
    REQUIRE(confined == refusal->error, "%s gave \"%s\" in %s", refusal->name, strerror(confined),
            mode);
    REQUIRE(control == refusal->control || refusal->optional, "the control of %s gave \"%s\"",
            refusal->name, strerror(control));
    return control;
}

#define NO_CONTROL "%s is refused, but has no control: unconfined it gives \"%s\""

TEST_LOOP(each_refused_call_gives_its_errno, 2 * COUNT_OF(refusals))
{
    const struct refusal *refusal = &refusals[_i / 2];
    const int control = expect_refusal(sandboxed_modes[_i % 2], refusal);
    SKIP_UNLESS(control == refusal->control, NO_CONTROL, refusal->name, strerror(control));
}

static const struct refusal mounts[] = {{"mount", EPERM, 0, true},
                                        {"umount", EPERM, ENOENT, true},
                                        {"pivot_root", EPERM, ENOENT, true},
                                        {"fsopen", ENOSYS, 0, true}};

TEST_LOOP(mounts_are_refused_even_where_user_namespaces_are_granted, 2 * COUNT_OF(mounts))
{
    daemon_start(.policy = "{'version':1,'nested_userns':true}");
    const struct refusal *refusal = &mounts[_i / 2];
    const int control = expect_refusal(sandboxed_modes[_i % 2], refusal);
    SKIP_UNLESS(control == refusal->control, NO_CONTROL, refusal->name, strerror(control));
}

TEST_EACH(a_command_has_no_capabilities_and_can_gain_none, sandboxed_modes)
{
    const char *command = "grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status | tr -d '\\t0'";
    assert_prints(run(sandboxed_modes[_i], command),
                  "CapInh:\nCapPrm:\nCapEff:\nCapBnd:\nCapAmb:\nNoNewPrivs:1\nSeccomp:2\n");
    assert_lacks(sh(command), "CapBnd:\n");
}

TEST_AS_ROOT(root_has_no_privilege_in_a_sandbox)
{
    write_file("../outside/theirs", SECRET);
    sh("chown 65534 ../outside/theirs && chmod 600 ../outside/theirs && touch mine");
    assert_hidden(WORKSPACE_WRITE, "cat ../outside/theirs", SECRET);
    assert_denied(WORKSPACE_WRITE, "chown 65534 mine");
    assert_denied(WORKSPACE_WRITE, "mknod null c 1 3");
}

static void leak_a_descriptor(void)
{
    if (dup2(open(fmt("%s/leaked", fx.outside), O_RDWR | O_CREAT | O_CLOEXEC, 0600), 9) != 9)
        _exit(1);
}

TEST_EACH(a_command_inherits_only_its_three_streams, all_modes)
{
    const char *command = "ls /proc/$$/fd; :";
    daemon_start(.hook = leak_a_descriptor);
    /* The second is a sandbox that was built ahead, and the third shares one. */
    assert_prints(run(all_modes[_i], command), "0\n1\n2\n");
    assert_prints(run(all_modes[_i], command), "0\n1\n2\n");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, all_modes[_i], NULL);
    client_exec_ready(client, NULL, "echo ready; read",
                      fmt("{'sandbox':'%s','stdin':true}", sandbox));
    assert_prints(client_run_in(client, sandbox, command), "0\n1\n2\n");
    assert_contains(
        process_finish(spawn(.argv = ARGS("bash", "-c", command), .hook = leak_a_descriptor)).out,
        "9\n");
}

/* The control is a process of the command's own. */
TEST_EACH(the_supervisor_cannot_be_inspected_or_stopped, sandboxed_modes)
{
    const char *mode = sandboxed_modes[_i];
    for (const char *const *look = ARGS("readlink /proc/$p/fd/0", ": </proc/$p/mem",
                                        ": </proc/$p/environ", "ls /proc/$p/root/");
         *look; look++) {
        const struct run denied = run(mode, fmt("p=1; %s", *look));
        REQUIRE(denied.exit_code == 1 || denied.exit_code == 2, "%s", describe(denied));
        assert_ok(run(mode, fmt("p=$$; %s", *look)));
    }
    assert_prints(run(mode, "[ $PPID = 1 ] && kill -STOP 1 && kill -KILL 1 && echo alive"),
                  "alive\n");
}

TEST_EACH(the_hosts_processes_cannot_be_seen_or_signalled, sandboxed_modes)
{
    const pid_t pid = process_pid(spawn(.argv = ARGS("sleep", "613")));
    assert_denied(sandboxed_modes[_i], fmt("kill -0 %d", pid));
    assert_hidden(sandboxed_modes[_i], fmt("tr '\\0' ' ' </proc/%d/cmdline", pid), "sleep 613");
}

TEST_EACH(the_hosts_system_v_ipc_is_out_of_reach, sandboxed_modes)
{
    /* Marked for removal at once, it lasts only while this process has it attached. */
    const int id = shmget(IPC_PRIVATE, 4099, 0600);
    ck_assert(id >= 0 && (intptr_t)shmat(id, NULL, 0) != -1 && shmctl(id, IPC_RMID, NULL) == 0);
    assert_hidden(sandboxed_modes[_i], fmt("ipcs -m -i %d", id), "bytes=4099");
    assert_contains(run(sandboxed_modes[_i], "ipcmk -M 4097 && ipcs -m").out, " 4097 ");
}

/* Each file is only opened, never written. */
TEST_EACH(kernel_settings_cannot_be_opened_for_writing, sandboxed_modes)
{
    size_t controls = 0;
    for (const char *const *name = ARGS("kernel/core_pattern", "kernel/hostname", "kernel/shmmax",
                                        "kernel/pid_max", "vm/swappiness", "kernel/ns_last_pid");
         *name; name++) {
        const char *command = fmt(": >>/proc/sys/%s", *name);
        assert_exit(run(sandboxed_modes[_i], command), 1);
        controls += unconfined(command).exit_code == 0;
    }
    /* Anyone may open the last, unless a container has made all of /proc/sys read-only. */
    ck_assert(controls > 0 || strstr(sh("grep ' /proc/sys ' /proc/mounts"), " ro,"));
    assert_prints(run(sandboxed_modes[_i], "cat /proc/sys/kernel/ostype"), "Linux\n");
    SKIP_UNLESS(controls > 0, "no control: /proc/sys is read-only on this host");
}

TEST_EACH(nothing_of_the_kernels_is_writable_but_a_commands_own, sandboxed_modes)
{
    assert_prints(run(sandboxed_modes[_i],
                      "find /proc/[a-z]* /sys/kernel /sys/fs/cgroup -maxdepth 3 -type f -writable "
                      "! -path '/proc/pressure/*' 2>/dev/null; find /dev -type b 2>/dev/null; "
                      "printf mine >/proc/$$/comm && cat /proc/$$/comm"),
                  "mine\n");
    assert_exit(run(sandboxed_modes[_i], "touch /dev/sbx-test"), 1);
}

TEST_EACH(a_commands_own_fifo_works, sandboxed_modes)
{
    assert_prints(run(sandboxed_modes[_i], "cd /tmp; mkfifo own; echo hi >own & cat own"), "hi\n");
}

TEST_EACH(a_host_fifo_cannot_be_written, sandboxed_modes)
{
    SKIP_UNLESS(landlock_abi() > 0, "needs Landlock");
    ck_assert_int_eq(mkfifo("../outside/fifo", 0600), 0);
    ck_assert_int_ge(open("../outside/fifo", O_RDWR | O_CLOEXEC), 0);
    assert_denied(sandboxed_modes[_i], "echo hi >../outside/fifo");
}
