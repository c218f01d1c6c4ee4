/* Sandboxes that outlive their commands. */
#include "tests/integration/harness.h"

static const char *within(const char *sandbox, const char *members)
{
    return fmt("{'sandbox':'%s'%s%s}", sandbox, *members ? "," : "", members);
}

static struct run run_in(struct client *client, const char *sandbox, const char *command,
                         const char *members)
{
    return client_finish(client, client_exec(client, NULL, command, within(sandbox, members)));
}

static void leave_sleeper(struct client *client, const char *sandbox)
{
    const size_t before = survivors("sleep 600");
    assert_ok(client_run_in(client, sandbox, "trap '' TERM HUP; sleep 600 &"));
    WAIT_FOR(survivors("sleep 600") == before + 1);
}

static void close_sandbox(struct client *client, const char *sandbox)
{
    assert_json(client_result(client, "sandbox.close", js("{'sandbox':'%s'}", sandbox)),
                "{'sandbox':'%s'}", sandbox);
}

TEST_EACH(commands_share_temporary_files_and_other_sandboxes_do_not, sandboxed_modes)
{
    struct client *client = client_open();
    const char *mode = sandboxed_modes[_i], *sandbox = client_sandbox(client, mode, NULL);
    assert_ok(client_run_in(client, sandbox, "echo shared >$TMPDIR/note"));
    assert_prints(client_run_in(client, sandbox, "cat $TMPDIR/note"), "shared\n");
    assert_exit(client_run_in(client, client_sandbox(client, mode, NULL), "cat $TMPDIR/note"), 1);
    assert_exit(run(mode, "cat $TMPDIR/note"), 1);
}

#ifdef __linux__
TEST_EACH(a_server_started_by_one_command_is_reached_by_the_next, sandboxed_modes)
{
    /* The host holds the same port, so an answer can only come from the sandbox's own. */
    int port = 0;
    const int host = listen_loopback(&port);
    struct client *client = client_open();
    const char *mode = sandboxed_modes[_i], *sandbox = client_sandbox(client, mode, NULL);
    assert_ok(client_run_in(
        client, sandbox,
        fmt("socat -d -d TCP-LISTEN:%d,bind=127.0.0.1,fork 'EXEC:echo served' &", port)));
    const char *fetch = fmt("cat </dev/tcp/127.0.0.1/%d", port);
    WAIT_FOR(client_run_in(client, sandbox, fetch).exit_code == 0);
    assert_prints(client_run_in(client, sandbox, fetch), "served\n");
    assert_exit(run(mode, fetch), 1);
    ck_assert(!was_dialled(host));
}

TEST_EACH(closing_kills_what_has_left_its_session, all_modes)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, all_modes[_i], NULL);
    assert_ok(client_run_in(client, sandbox, "trap '' TERM; setsid sleep 600 &"));
    WAIT_FOR(survivors("sleep 600") == 1);
    close_sandbox(client, sandbox);
    ck_assert_uint_eq(survivors("sleep 600"), 0);
}
#endif

TEST(a_background_process_may_print_on_and_is_not_heard)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    assert_prints(client_run_in(client, sandbox,
                                "(until test -e go; do sleep 0.01; done; seq 300000 && "
                                "seq 300000 >&2 && touch logged) & echo first"),
                  "first\n");
    assert_prints(client_run_in(client, sandbox,
                                "touch go; until test -e logged; do sleep 0.01; done; echo second"),
                  "second\n");
}

TEST(a_background_flood_does_not_hold_back_the_result)
{
    struct client *client = client_open();
    assert_exit(client_run_in(client, client_sandbox(client, READ_ONLY, NULL), "yes & exit 3"), 3);
}

TEST(the_sandbox_supplies_mode_workspace_grants_env_and_cwd)
{
    sh("git init -q; mkdir sub node_modules");
    const char *sub = fmt("%s/sub", fx.workspace);
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE,
                                         fmt("{'cwd':%s,'workspace':%s,'env':{'A':'base','B':'base'"
                                             "},'allow_write':['node_modules']}",
                                             quoted(sub), quoted(fx.workspace)));
    const struct run first =
        run_in(client, sandbox, "echo $PWD $A $B; cd /; export A=changed", "'env':{'B':'own'}");
    assert_prints(first, fmt("%s base own\n", sub));
    assert_json(first.result, "{'mode':'workspace_write'}");
    assert_prints(client_run_in(client, sandbox, "echo $PWD $A $B"), fmt("%s base base\n", sub));
    assert_ok(client_run_in(client, sandbox, "touch ../a ../node_modules/a"));
    assert_denied_with(NULL, fmt("touch %s/.git/a", fx.workspace), within(sandbox, ""));

    const char *elsewhere = fmt("'cwd':%s", quoted(fx.outside));
    assert_prints(run_in(client, sandbox, "pwd", elsewhere), fmt("%s\n", fx.outside));
    assert_denied_with(NULL, fmt("touch %s/a", fx.outside), within(sandbox, elsewhere));
}

TEST(a_command_cannot_change_its_sandbox)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, NULL);
    assert_refused(run_in(client, sandbox, "touch ran", "'mode':'danger_full_access'"),
                   "INVALID_PARAMS", "mode");
    assert_refused(run_in(client, sandbox, "touch ran", "'allow_write':['.']"), "INVALID_PARAMS",
                   "allow_write");
    assert_refused(run_in(client, sandbox, "touch ran", "'cwd':'/no/such'"), "INVALID_PARAMS",
                   "cwd");
    assert_denied_with(NULL, "touch ran", within(sandbox, "'mode':'read_only'"));
}

TEST_LOOP(a_timeout_or_cancel_spares_the_other_commands, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "'kill_grace':100");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, mode, NULL);
    leave_sleeper(client, sandbox);
    const int other =
        client_exec_ready(client, NULL, "echo ready; cat", within(sandbox, "'stdin':true"));

    const char *tree = "trap '' TERM; sleep 601 & sleep 601";
    assert_json(run_in(client, sandbox, tree, "'timeout':100").result, "{'status':'timed_out'}");
    ck_assert_uint_eq(survivors("sleep 601"), 0);
    const int id = client_exec(client, NULL, tree, within(sandbox, ""));
    WAIT_FOR(survivors("sleep 601") == 2);
    client_act(client, "cancel", id, NULL);
    assert_json(client_finish(client, id).result, "{'status':'cancelled'}");
    ck_assert_uint_eq(survivors("sleep 601"), 0);

    ck_assert_uint_eq(survivors("sleep 600"), 1);
    client_act(client, "write", other, "{'data':'alive','close':true}");
    assert_prints(client_finish(client, other), "ready\nalive");
}

TEST_LOOP(closing_kills_everything_and_answers_running_commands, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "'kill_grace':100");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, mode, NULL);
    leave_sleeper(client, sandbox);
    const int id = client_exec_ready(client, NULL, "echo ready; sleep 600", within(sandbox, ""));
    close_sandbox(client_open(), sandbox);
    ck_assert_uint_eq(survivors("sleep 600"), 0);
    assert_json(client_finish(client, id).result, "{'status':'cancelled'}");

    assert_refused(client_run_in(client, sandbox, "true"), "NOT_FOUND", sandbox);
    assert_error(client_call(client, "sandbox.close", js("{'sandbox':'%s'}", sandbox)), "NOT_FOUND",
                 sandbox);
    WAIT_FOR(!exists(".git"));
}

TEST(a_sandbox_whose_workspace_or_rules_have_changed_takes_no_more_commands)
{
    sh("git init -q a; git init -q b");
    struct client *client = client_open();
    const char *moved = client_sandbox(client, WORKSPACE_WRITE, in_directory("a"));
    const char *kept = client_sandbox(client, WORKSPACE_WRITE, in_directory("b"));
    sh("mv a old; git init -q a");
    ck_assert_ptr_nonnull(client_run_in(client, moved, "touch ran").error);
    daemon_reload(tuned_policy("'max_jobs':9"));
    assert_ok(client_run_in(client, kept, "true"));
    daemon_reload("{'version':1,'carve_outs':{'add':['docs']}}");
    assert_refused(client_run_in(client, kept, "touch ran"), "POLICY_DENIED", "policy");
    assert_prints(unconfined("find . -name ran"), "");
}

TEST(closing_answers_commands_that_have_not_started)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    const int holder = client_exec_ready(client, READ_ONLY, "echo ready; sleep 600", NULL);
    const int queued = client_exec(client, NULL, "touch ran", within(sandbox, ""));
    close_sandbox(client, sandbox);
    client_act(client, "cancel", holder, NULL);
    assert_json(client_finish(client, queued).result, "{'status':'cancelled','exit_code':null}");
    ck_assert(!exists("ran"));
}

TEST(a_sandbox_ends_with_its_connection)
{
    daemon_start_tuned("'kill_grace':100");
    struct client *owner = client_open(), *guest = client_open();
    const char *sandbox = client_sandbox(owner, READ_ONLY, NULL);
    leave_sleeper(guest, sandbox);
    client_close(guest);
    WAIT_FOR(daemon_counter("connections") == 2);
    assert_ok(client_run_in(owner, sandbox, "true"));
    ck_assert_uint_eq(survivors("sleep 600"), 1);
    client_close(owner);
    WAIT_FOR(survivors("sleep 600") == 0 && daemon_counter("sandboxes") == 0);
}

TEST(leaving_while_a_sandbox_opens_leaves_none)
{
    for (int delay = 0; delay < 8; delay++) {
        struct client *client = client_open();
        client_request(client, "sandbox.open", exec_params(WORKSPACE_WRITE, NULL, NULL));
        pause_ms(delay * 2);
        client_close(client);
    }
    WAIT_FOR(matches(daemon_status(), js("{'counters':{'connections':1,'sandboxes':0}}")));
    WAIT_FOR(!exists(".git"));
}

TEST(a_detached_sandbox_outlives_its_connection_and_is_listed)
{
    struct client *opener = client_open();
    const char *sandbox = client_sandbox(opener, WORKSPACE_WRITE, "{'detached':true}");
    leave_sleeper(opener, sandbox);
    client_close(opener);
    WAIT_FOR(daemon_counter("connections") == 1);

    client_exec_ready(client_open(), NULL, "echo ready; sleep 601", within(sandbox, ""));
    ck_assert_uint_eq(survivors("sleep 600"), 1);
    assert_json(daemon_call("jobs", NULL),
                "{'jobs':[{'sandbox':'%s'}],'sandboxes':[{'sandbox':'%s','mode':'workspace_write',"
                "'workspace':%s,'detached':true,'jobs':1}]}",
                sandbox, sandbox, quoted(fx.workspace));
}

TEST(a_detached_sandbox_closes_when_idle_but_not_under_a_command)
{
    daemon_start_tuned("'kill_grace':100");
    struct client *client = client_open();
    const char *sandbox =
        client_sandbox(client, READ_ONLY, "{'detached':true,'idle_timeout':'1s'}");
    assert_prints(client_run_in(client, sandbox, "sleep 600 & sleep 1.2; echo lasted"), "lasted\n");
    WAIT_FOR(daemon_counter("sandboxes") == 0 && survivors("sleep 600") == 0);
    assert_refused(client_run_in(client, sandbox, "true"), "NOT_FOUND", sandbox);
}

static const int stops[] = {SIGTERM, SIGKILL};

TEST_EACH(a_detached_sandbox_ends_with_the_daemon, stops)
{
    daemon_start_tuned("'kill_grace':100");
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(all_modes); i++)
        leave_sleeper(client, client_sandbox(client, all_modes[i], "{'detached':true}"));
    ck_assert_int_eq(daemon_end(stops[_i]).exit_code, stops[_i] == SIGTERM ? 0 : -1);
    WAIT_FOR(survivors("") == 0);
}

TEST(an_id_from_an_earlier_daemon_names_no_sandbox_of_this_one)
{
    const char *old = client_sandbox(client_open(), READ_ONLY, "{'detached':true}");
    daemon_stop();
    daemon_start();
    struct client *client = client_open();
    client_sandbox(client, FULL_ACCESS, NULL);
    assert_refused(client_run_in(client, old, "touch ran"), "NOT_FOUND", old);
}

TEST(a_sandbox_whose_supervisor_dies_is_gone)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, NULL);
    const int id = client_exec(client, NULL, "exec sleep 600", within(sandbox, ""));
    client_event(client, id, "started");
    kill(supervisor_of("sleep 600"), SIGKILL);
    assert_refused(client_finish(client, id), "EXECUTION_ERROR", "supervisor");
    WAIT_FOR(daemon_counter("sandboxes") == 0);
    assert_refused(client_run_in(client, sandbox, "true"), "NOT_FOUND", sandbox);
}

TEST(many_commands_run_at_once_in_one_sandbox)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, NULL);
    int ids[40];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = client_exec(client, NULL, fmt("echo %zu; exit %zu", i, i), within(sandbox, ""));
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        const struct run ended = client_finish(client, ids[i]);
        assert_exit(ended, (int)i);
        ck_assert_str_eq(ended.out, fmt("%zu\n", i));
    }
}
