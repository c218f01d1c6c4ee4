/* A command's own Unix sockets work, and so do those that the policy grants. */
#include "tests/integration/boundary/sockets.h"

TEST_EACH(a_commands_own_sockets_work_from_any_thread, sandboxes)
{
    const bool writes = strcmp(sandboxes[_i].mode, WORKSPACE_WRITE) == 0;
    for (const char *const *use =
             ARGS("/tmp/own stream", "/dev/shm/own seqpacket", fmt("%s stream", unique("@own")),
                  writes ? "own.sock stream" : NULL);
         *use; use++) {
        const struct run ended =
            run_with(sandboxes[_i].mode, sockets(fmt("own %s", *use)), sandboxes[_i].extra);
        assert_prints(ended, "xxxxxxxxxx\n");
        assert_quiet(ended);
    }
}

TEST_EACH(its_own_datagram_sockets_work_where_status_says_so, sandboxes)
{
    ck_assert(has_datagrams() == (int_at(daemon_status(), "features.landlock") >= 9));
    for (const char *const *name = ARGS("/tmp/own", unique("@own")); *name; name++) {
        const struct run ended = run_with(
            sandboxes[_i].mode, sockets(fmt("own_datagrams %s", *name)), sandboxes[_i].extra);
        ck_assert_str_eq(ended.out, has_datagrams() ? "xxxxx\n" : "");
        ck_assert_str_eq(ended.err, has_datagrams() ? "" : "EACCES\n");
    }
    SKIP_UNLESS(has_datagrams(), NO_DATAGRAMS);
}

TEST_EACH(socket_pairs_keep_boundaries_and_pass_descriptors, all_modes)
{
    assert_prints(run(all_modes[_i], sockets("pairs")), "one two\none two\npassed\n");
}

TEST(connect_fails_as_it_does_unconfined)
{
    const char *command = fmt("cd $TMPDIR && %s", sockets("errors"));
    const char *wanted = "ENOENT ECONNREFUSED ECONNREFUSED ENOTDIR EPROTOTYPE EISCONN EAGAIN\n";
    assert_prints(unconfined(command), wanted);
    assert_prints(run(READ_ONLY, command), wanted);
}

TEST(a_waiting_connect_blocks_no_other_and_can_be_interrupted)
{
    assert_prints(run(WORKSPACE_WRITE, sockets("backlog")), "interrupted\nconnected\n");
}

TEST_EACH(a_server_and_client_meet_on_the_sandboxs_own_loopback, sandboxed_modes)
{
    const struct run ended = run(sandboxed_modes[_i], sockets("tcp"));
    assert_prints(ended, "tcp\nudp\n");
    assert_quiet(ended);
}

TEST_EACH(a_datagram_grant_covers_only_what_it_names, sandboxed_modes)
{
    sh("mkdir ../outside/logs");
    const int other = host_socket("../outside/other", SOCK_DGRAM);
    const char *const names[] = {"../outside/log", "../outside/logs/one"};
    const int granted[] = {host_socket(names[0], SOCK_DGRAM), host_socket(names[1], SOCK_DGRAM)};
    daemon_start(.policy =
                     fmt("{'version':1,'sockets':['%s/log','%s/logs']}", fx.outside, fx.outside));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (const char *const *use = ARGS("send", "send_connected"); *use; use++) {
            assert_exit(run(sandboxed_modes[_i], sockets(fmt("%s %s", *use, names[i]))),
                        has_datagrams() ? 0 : 1);
            ck_assert((recv(granted[i], &(char){0}, 1, MSG_DONTWAIT) == 1) == has_datagrams());
        }
    }
    const char *command = sockets("send ../outside/other");
    expect_unreached(run(sandboxed_modes[_i], command), other, command);
    SKIP_UNLESS(has_datagrams(), NO_DATAGRAMS);
}

TEST(a_waiting_sandbox_follows_a_granted_socket)
{
    const int old = host_socket("../outside/a", SOCK_STREAM);
    const int current = host_socket("../outside/b", SOCK_STREAM);
    sh("ln -s a ../outside/link");
    daemon_start(.policy = fmt("{'version':1,'sockets':['%s/link']}", fx.outside));
    assert_ok(run(READ_ONLY, "true"));
    WAIT_FOR(daemon_counter("waiting") > 0);
    sh("ln -sfn b ../outside/link");
    const char *both =
        fmt("%s; %s", sockets("connect ../outside/a"), sockets("connect ../outside/b"));
    expect_unreached(run(READ_ONLY, both), old, sockets("connect ../outside/a"));
    ck_assert(was_dialled(current));

    WAIT_FOR(daemon_counter("waiting") > 0);
    sh("rm ../outside/b");
    const int rebound = host_socket("../outside/b", SOCK_DGRAM);
    assert_exit(run(READ_ONLY, sockets("send ../outside/link")), has_datagrams() ? 0 : 1);
    ck_assert(was_dialled(rebound) == has_datagrams());
    SKIP_UNLESS(has_datagrams(), NO_DATAGRAMS);
}

TEST(an_open_sandbox_outlasts_a_granted_servers_restart_but_not_a_move)
{
    close(host_socket("../outside/a", SOCK_STREAM));
    sh("ln -s a ../outside/link");
    daemon_start(.policy = fmt("{'version':1,'sockets':['%s/link']}", fx.outside));
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, NULL);
    sh("rm ../outside/a");
    const int restarted = host_socket("../outside/a", SOCK_STREAM);
    assert_ok(client_run_in(client, sandbox, sockets("connect ../outside/link")));
    ck_assert(was_dialled(restarted));

    client_exec_ready(client, NULL, "echo ready; sleep 600", fmt("{'sandbox':'%s'}", sandbox));
    sh("ln -sfn b ../outside/link");
    assert_json(client_run_in(client, sandbox, "true").error, "{'data':{'outdated':true}}");
}

TEST_LOOP(a_grant_does_not_follow_a_planted_link_to_another_socket, 2)
{
    const int listener = host_socket("../outside/host", SOCK_STREAM);
    sh("mkdir ../shared");
    daemon_start(.policy = fmt("{'version':1,'sockets':['%s/shared/app']}", fx.root));
    assert_ok(run_with(WORKSPACE_WRITE, "ln -s ../outside/host ../shared/app",
                       _i ? in_directory("../shared") : "{'allow_write':['../shared']}"));
    const char *command = sockets("connect ../shared/app");
    expect_unreached(run(READ_ONLY, command), listener, command);
}

TEST(files_move_into_a_writable_directory_whose_sockets_are_granted)
{
    sh("mkdir granted; touch file");
    daemon_start(.policy = fmt("{'version':1,'sockets':['%s/granted']}", fx.workspace));
    assert_ok(run_with(WORKSPACE_WRITE, "ln file granted/", "{'network':'full'}"));
    ck_assert(exists("granted/file"));
}
