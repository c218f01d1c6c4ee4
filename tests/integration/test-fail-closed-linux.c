/* When a sandbox cannot be enforced, nothing runs. */
#include "tests/integration/harness.h"

#include "proto/control.h"
#include "src/os/file.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>

/* Returns the message. */
static const char *expect_closed(const char *cause, const char *remedy)
{
    const char *message = NULL;
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(sandboxed_modes); i++) {
        const int id = client_exec(client, sandboxed_modes[i], "touch ran", NULL);
        const json_t *answer = client_next(client);
        assert_json(answer, "{'id':%d,'error':{'code':-32010}}", id);
        assert_error(answer, "EXECUTION_ERROR", cause);
        message = text_at(answer, "error.message");
        assert_contains(message, remedy);
        assert_contains(message, FULL_ACCESS);
    }
    assert_error(client_call(client, "sandbox.open", exec_params(WORKSPACE_WRITE, NULL, NULL)),
                 "EXECUTION_ERROR", cause);
    WAIT_FOR(!exists(".git"));
    assert_prints(unconfined("ls -A"), "");
    assert_json(daemon_status(),
                "{'counters':{'started':0,'running':0,'sandboxes':0,'waiting':0}}");

    assert_ok(run(FULL_ACCESS, "touch ran"));
    ck_assert(exists("ran"));
    return message;
}

static const char *fake_bwrap(const char *body)
{
    return write_script("../outside/bwrap", body);
}

TEST(a_missing_bubblewrap)
{
    const char *path = fmt("%s/absent", fx.outside);
    daemon_start(.bwrap = path);
    expect_closed(path, "nstall bubblewrap");
    const json_t *backend = at(daemon_status(), "backend");
    assert_json(backend, "{'available':false}");
    assert_contains(text_at(backend, "error"), path);
}

TEST(a_bubblewrap_that_is_not_executable)
{
    const char *path = fmt("%s/bwrap", fx.outside);
    write_file(path, "text");
    daemon_start(.bwrap = path);
    expect_closed(path, "bubblewrap");
}

TEST(a_bubblewrap_that_fails)
{
    daemon_start(.bwrap = fake_bwrap("printf 'bwrap: out of luck \\033[2J\\377\\n' >&2; exit 1"));
    assert_lacks(expect_closed("out of luck", "Check that"), "\x1b");
}

TEST(a_bubblewrap_that_is_too_old)
{
    daemon_start(.bwrap = fake_bwrap("echo 'bwrap: Unknown option --as-pid-1' >&2; exit 1"));
    expect_closed("Unknown option", "0.6");
}

TEST(a_bubblewrap_that_crashes)
{
    daemon_start(.bwrap = fake_bwrap("kill -KILL $$"));
    expect_closed("bwrap", "Check that");
}

TEST(a_bubblewrap_that_exits_0_having_run_nothing)
{
    daemon_start(.bwrap = fake_bwrap("exit 0"));
    expect_closed("bwrap", "Check that");
}

TEST(a_bubblewrap_that_hangs)
{
    daemon_start(.bwrap = fake_bwrap("trap '' TERM; sleep 600"),
                 .policy = tuned_policy("'setup_timeout':200"));
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(sandboxed_modes); i++) {
        const struct run refused =
            client_finish(client, client_exec(client, sandboxed_modes[i], "touch ran", NULL));
        assert_refused(refused, "EXECUTION_ERROR", "Check that");
        assert_contains(text_at(refused.error, "message"), FULL_ACCESS);
    }
    WAIT_FOR(survivors("sleep 600") == 0);
    ck_assert(!exists("ran"));
}

TEST(a_hanging_set_up_blocks_nobody_and_can_be_cancelled)
{
    daemon_start(.bwrap = fake_bwrap("sleep 600"), .policy = tuned_policy("'setup_timeout':'1h'"));
    struct client *client = client_open();
    const int id = client_exec(client, WORKSPACE_WRITE, "touch ran", NULL);
    WAIT_FOR(survivors("sleep 600") > 0);
    assert_prints(run(FULL_ACCESS, "echo served"), "served\n");
    assert_json(daemon_call("jobs", NULL), "{'jobs':[{'state':'starting'}]}");
    client_act(client, "cancel", id, NULL);
    assert_json(client_finish(client, id).result,
                "{'status':'cancelled','exit_code':null,'signal':null}");
    daemon_stop();
    WAIT_FOR(survivors("sleep 600") == 0);
    ck_assert(!exists("ran"));
}

TEST(a_bubblewrap_that_talks_without_end)
{
    daemon_start(.bwrap = fake_bwrap("yes chatter >&2"),
                 .policy = tuned_policy("'setup_timeout':'1s'"));
    assert_refused(run(READ_ONLY, "true"), "EXECUTION_ERROR", FULL_ACCESS);
    WAIT_FOR(survivors("yes") == 0);
}

TEST(a_bubblewrap_that_starts_the_supervisor_without_a_sandbox)
{
    daemon_start(.bwrap = fake_bwrap(fmt("exec %s/sbx-init", fx.build)));
    expect_closed("namespace", "Check that");
}

TEST(an_unsupported_platform)
{
    daemon_start(.args = ARGS("--platform", "other"));
    expect_closed("platform", "Linux");
    assert_json(daemon_status(), "{'backend':{'name':'none','available':false}}");
}

/* The setting belongs to a user namespace made here, so the host's is untouched. */
static void switch_user_namespaces_off(void)
{
    const char *uid = fmt("%d %d 1", geteuid(), geteuid());
    const char *gid = fmt("%d %d 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER) != 0 || !file_write("/proc/self/setgroups", "deny") ||
        !file_write("/proc/self/uid_map", uid) || !file_write("/proc/self/gid_map", gid) ||
        !file_write("/proc/sys/user/max_user_namespaces", "0"))
        _exit(99);
}

TEST_AS_ROOT(user_namespaces_that_are_switched_off)
{
    daemon_start(.hook = switch_user_namespaces_off);
    expect_closed("namespace", "max_user_namespaces");
}

TEST(a_missing_supervisor)
{
    sh(fmt("cp %s ../outside/sbxd", fx.sbxd));
    const struct run refused = program("../outside/sbxd");
    assert_exit(refused, 1);
    assert_contains(refused.err, "sbx-init");
}

TEST(a_mended_bubblewrap_works_without_a_restart)
{
    daemon_start(.bwrap = fmt("%s/bwrap", fx.outside));
    assert_refused(run(READ_ONLY, "true"), "EXECUTION_ERROR", "bwrap");
    fake_bwrap("exit 1");
    assert_refused(run(READ_ONLY, "true"), "EXECUTION_ERROR", "bwrap");
    fake_bwrap(fmt("exec %s \"$@\"", fx.bwrap));
    assert_denied(READ_ONLY, "touch ran");
    assert_json(daemon_status(), "{'backend':{'available':true,'error':null}}");
}

TEST(full_access_never_starts_the_sandbox_program)
{
    daemon_start(.bwrap = fake_bwrap(fmt("touch %s/asked; exit 1", fx.outside)));
    for (int i = 0; i < 3; i++)
        assert_ok(run(FULL_ACCESS, "true"));
    ck_assert(!exists("../outside/asked"));
    assert_refused(run(READ_ONLY, "true"), "EXECUTION_ERROR", "");
    ck_assert(exists("../outside/asked"));
}

TEST(no_search_path_chooses_the_sandbox_program)
{
    fake_bwrap(fmt("touch %s/asked; exit 1", fx.outside));
    const char *path = fmt("%s:%s", fx.outside, SYSTEM_PATH);
    unsetenv("SBX_TEST_BWRAP");
    daemon_start(.env = ARGS(fmt("PATH=%s", path)));
    assert_denied_with(READ_ONLY, "touch ran", fmt("{'env':{'PATH':%s}}", quoted(path)));
    ck_assert(!exists("../outside/asked"));
}

TEST(a_workspace_with_too_many_protected_paths)
{
    sh("seq -f .env.%g 16400 | xargs touch");
    assert_refused(run(WORKSPACE_WRITE, "touch ran"), "EXECUTION_ERROR", "more than 16384");
    ck_assert(!exists("ran"));
}

static int control[2];

static void attach_control(void)
{
    if (dup2(control[1], CONTROL_FD) < 0 || fcntl(CONTROL_FD, F_SETFD, 0) != 0)
        _exit(EXIT_FAILURE);
}

/* The first is the control. */
static const struct control_config configurations[] = {
    {.version = CONTROL_VERSION},
    {.version = CONTROL_VERSION + 1},
    {.version = CONTROL_VERSION, .flags = CONTROL_FLAGS_END},
};

TEST_EACH(sbx_init_serves_only_a_daemon_that_it_understands, configurations)
{
    const struct control_config *config = &configurations[_i];
    const struct control_header header = {CONTROL_CONFIGURE, 0, sizeof(*config)};
    ck_assert(fd_socketpair(control) && fd_write_all(control[0], &header, sizeof(header)) &&
              fd_write_all(control[0], config, sizeof(*config)) &&
              shutdown(control[0], SHUT_WR) == 0);
    const struct run ended =
        process_finish(spawn(.argv = ARGS(fmt("%s/sbx-init", fx.build)), .hook = attach_control));
    assert_exit(ended, _i > 0);
    ck_assert((strstr(ended.err, "another version") != NULL) == (_i > 0));
    ck_assert((recv(control[0], &(char){0}, 1, MSG_DONTWAIT) == 1) == (_i == 0));
}
