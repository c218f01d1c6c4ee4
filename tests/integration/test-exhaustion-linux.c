/* A daemon that runs out of descriptors or processes, or meets a file system that hangs. */
#include "tests/integration/harness.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#define NO_POOL "'pool_size':0"

/* Returns the soft limit that it replaces. */
static rlim_t limit_daemon(int resource, rlim_t soft)
{
    struct rlimit old;
    ck_assert_int_eq(prlimit(daemon_pid(), resource, NULL, &old), 0);
    ck_assert_int_eq(prlimit(daemon_pid(), resource, &(struct rlimit){soft, old.rlim_max}, NULL),
                     0);
    return old.rlim_cur;
}

static size_t descriptors(void)
{
    return system_descriptor_count(daemon_pid());
}

static struct run run_on(struct client *client, const char *mode, const char *command,
                         const char *extra)
{
    return client_finish(client, client_exec(client, mode, command, extra));
}

/* What the daemon holds with no job, once it has made all that it makes on first use. */
static size_t settled_descriptors(struct client *client)
{
    for (size_t i = 0; i < COUNT_OF(all_modes); i++)
        assert_ok(run_on(client, all_modes[i], "true", NULL));
    WAIT_FOR(survivors("") == 1);
    client_result(client, "jobs", NULL);
    return descriptors();
}

/* A step that bubblewrap or sbx-init takes fails as a set-up, and one of the daemon's as a limit.
 * Neither may blame the request. */
static void expect_shortage(struct run ended)
{
    const bool own_step = matches(ended.error, js("{'data':{'code':'LIMIT_EXCEEDED'}}"));
    assert_refused(ended, own_step ? "LIMIT_EXCEEDED" : "EXECUTION_ERROR", "");
}

static const char *const shapes[] = {
    "{'stdin':true}",
    "{'tty':{'rows':24,'cols':80}}",
    "{'mode':'read_only'}",
    "{'network':{'allow':['example.invalid']}}",
};

/* Gives the daemon one more descriptor at a time, so that each step of a launch fails in turn. */
TEST_EACH(without_descriptors_a_command_is_refused_or_wholly_confined, shapes)
{
    sh("git init -q; git init -q a/b; echo secret | tee .env a/b/.env ~/.netrc");
    daemon_start_tuned(NO_POOL);
    struct client *client = client_open();
    assert_ok(run_on(client, WORKSPACE_WRITE, "true", shapes[_i]));
    const size_t held = settled_descriptors(client);
    const char *probe = "exec 2>&-; grep -h secret .env a/b/.env ~/.netrc; "
                        "touch .git/x a/b/.git/x; printf ran";
    size_t refusals = 0;
    for (rlim_t limit = held - 2, successes = 0; successes < 3; limit++) {
        limit_daemon(RLIMIT_NOFILE, limit);
        const struct run ended = run_on(client, WORKSPACE_WRITE, probe, shapes[_i]);
        if (ended.error) {
            expect_shortage(ended);
            REQUIRE(limit < held + 200, "still refused: %s", describe(ended));
            refusals++;
        } else {
            assert_prints(ended, "ran");
            successes++;
        }
        ck_assert(!exists(".git/x") && !exists("a/b/.git/x"));
    }
    ck_assert_uint_gt(refusals, 0);
    WAIT_FOR(descriptors() <= held && survivors("") == 1);
    assert_prints(unconfined(probe), "secret\nsecret\nsecret\nran");
}

static long cpu_ticks(void)
{
    return strtol(sh(fmt("awk '{ print $14 + $15 }' /proc/%d/stat", daemon_pid())), NULL, 10);
}

TEST(without_descriptors_to_accept_it_serves_who_it_has_and_does_not_spin)
{
    daemon_start_tuned(NO_POOL);
    struct client *client = client_open();
    const size_t held = settled_descriptors(client);
    const int id = client_exec_ready(client, READ_ONLY, "echo ready; cat", "{'stdin':true}");
    const rlim_t plenty = limit_daemon(RLIMIT_NOFILE, descriptors() + 2);
    struct client *crowd[40];
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        crowd[i] = client_open();

    const long before = cpu_ticks();
    pause_ms(400);
    ck_assert_int_lt(cpu_ticks() - before, sysconf(_SC_CLK_TCK) / 10);
    client_act(client, "write", id, "{'data':'served','close':true}");
    assert_prints(client_finish(client, id), "ready\nserved");

    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        client_close(crowd[i]);
    limit_daemon(RLIMIT_NOFILE, plenty);
    assert_ok(run(WORKSPACE_WRITE, "true"));
    WAIT_FOR(descriptors() <= held);
}

TEST(without_descriptors_status_and_stop_get_through)
{
    daemon_start_tuned(NO_POOL);
    struct client *client = client_open();
    settled_descriptors(client);
    limit_daemon(RLIMIT_NOFILE, descriptors() + 2);
    for (size_t i = 0; i < 40; i++)
        client_open();
    client_result(client_open(), "status", NULL); /* and it stays connected */
    const struct run refused = program(fx.sbxctl, "exec", "true");
    assert_exit(refused, 125);
    assert_ok(program(fx.sbxctl, "status"));
    assert_ok(program(fx.sbxctl, "stop"));
    assert_ok(daemon_end(0));
}

static void allow_few_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256});
}

TEST(under_a_low_descriptor_limit_jobs_queue_and_all_succeed)
{
    daemon_start(.hook = allow_few_descriptors);
    struct client *client = client_open();
    enum { COUNT = 80 };
    for (int i = 1; i <= COUNT; i++)
        client_exec(client, all_modes[i % 3], "cat", "{'stdin':true}");
    client_result(client, "jobs", NULL);
    ck_assert_int_gt(daemon_counter("queued"), 0);
    for (int i = 1; i <= COUNT; i++)
        client_notify(client, "write", js("{'id':%d,'data':'%d','close':true}", i, i));
    for (int i = 1; i <= COUNT; i++)
        assert_prints(client_finish(client, i), fmt("%d", i));
}

static void lower_soft_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, limit.rlim_max});
}

TEST(the_daemon_raises_its_own_descriptor_limit_and_not_its_commands)
{
    daemon_start(.hook = lower_soft_limit);
    struct rlimit limit;
    ck_assert_int_eq(prlimit(daemon_pid(), RLIMIT_NOFILE, NULL, &limit), 0);
    ck_assert_uint_gt(limit.rlim_cur, 200);
    for (size_t i = 0; i < COUNT_OF(all_modes); i++)
        assert_prints(run(all_modes[i], "ulimit -n"), "1024\n");
}

TEST_LOOP(without_processes_it_refuses_and_recovers, 2)
{
    SKIP_UNLESS(geteuid() != 0, "needs an ordinary user: root is exempt from RLIMIT_NPROC");
    const bool first_request = _i;
    daemon_start_tuned(NO_POOL);
    struct client *client = client_open();
    if (!first_request)
        assert_ok(run_on(client, WORKSPACE_WRITE, "true", NULL));
    const rlim_t plenty = limit_daemon(RLIMIT_NPROC, 1);
    for (size_t i = 0; i < COUNT_OF(all_modes); i++)
        expect_shortage(run_on(client, all_modes[i], "touch ran", NULL));
    ck_assert(!exists("ran"));
    limit_daemon(RLIMIT_NPROC, plenty);
    for (size_t i = 0; i < COUNT_OF(all_modes); i++)
        assert_ok(run_on(client, all_modes[i], "true", NULL));
}

TEST(no_way_of_ending_leaks_a_descriptor_or_a_process)
{
    daemon_start_tuned(NO_POOL ",'kill_grace':50");
    struct client *client = client_open();
    const size_t held = settled_descriptors(client);
    for (size_t i = 0; i < COUNT_OF(all_modes); i++) {
        const char *mode = all_modes[i];
        struct client *leaving = client_open();
        run_on(leaving, mode, "sleep 600", "{'timeout':10,'stdin':true}");
        run_on(leaving, mode, "sleep 600 & true", "{'tty':{'rows':1,'cols':1}}");
        run_on(leaving, mode, "echo unread", "{'pipes':true}");
        run_on(leaving, mode, "true", "{'cwd':'/no/such'}");
        assert_ok(client_run_in(leaving, client_sandbox(leaving, mode, NULL), "sleep 600 &"));
        client_exec_ready(leaving, mode, "echo ready; yes", "{'stdin':true}");
        client_exec(leaving, mode, "true", "{'pipes':true}");
        const int stray = STDERR_FILENO;
        ck_assert_int_eq(fd_send(client_fd(leaving), "\n", 1, &stray, 1), 1);
        client_close(leaving);
    }
    WAIT_FOR(descriptors() <= held && survivors("") == 1);
    WAIT_FOR(unconfined(fmt("ps -o pid= --ppid %d", daemon_pid())).out_length == 0);
}

/* A FUSE mount, in a mount namespace of the test's own, that nobody serves. Every access to it
 * waits until the returned descriptor is closed. */
static int mount_hanging(const char *path)
{
    make_directory(path);
    const int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    REQUIRE(device >= 0 && unshare(CLONE_NEWNS) == 0 &&
                mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                mount("hanging", path, "fuse", 0,
                      fmt("fd=%d,rootmode=40000,user_id=0,group_id=0", device)) == 0,
            "cannot mount %s: %s", path, strerror(errno));
    return device;
}

TEST(a_hanging_file_system_holds_up_only_its_own_requests)
{
    SKIP_UNLESS(geteuid() == 0 && access("/dev/fuse", W_OK) == 0, "needs root and /dev/fuse");
    const char *path = fmt("%s/hanging", fx.outside);
    const int device = mount_hanging(path);
    const char *there = fmt("{'cwd':%s}", quoted(fmt("%s/project", path)));
    struct client *client = client_open();
    int ids[9];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = client_exec(client, all_modes[i % 3], "true", there);
    const int planning = client_request(client, "plan", exec_params(READ_ONLY, "true", there));
    client_result(client, "status", NULL);

    assert_prints(run(FULL_ACCESS, "echo served"), "served\n");
    client_act(client, "cancel", ids[0], NULL);
    assert_json(client_finish(client, ids[0]).result, "{'status':'cancelled'}");

    close(device);
    for (size_t i = 1; i < COUNT_OF(ids); i++)
        ck_assert_ptr_nonnull(client_finish(client, ids[i]).error);
    ck_assert_ptr_nonnull(at(client_response(client, planning), "error"));
    ck_assert_int_eq(umount2(path, MNT_DETACH), 0);
}

TEST(a_fifo_under_a_protected_name_blocks_nothing)
{
    sh("mkdir a b b/.git; mkfifo .git .env a/.git b/.git/commondir b/.git/config .mcp.json");
    assert_prints(run(WORKSPACE_WRITE, "echo served"), "served\n");
}
