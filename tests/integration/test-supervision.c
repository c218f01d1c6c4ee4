/* Every way that a job ends, and that nothing outlives it. */
#include "tests/integration/harness.h"

/* Only a fault lets this grace period run out. */
#define PATIENT "'kill_grace':'1h'"
#define HASTY "'kill_grace':100"

#define TREE "(sleep 600 & sleep 600) & sleep 600 | sleep 600"
#define TREE_SIZE 4

/* Leaves the process group, the session and its parent. */
#define FUGITIVE "(setsid sleep 600 </dev/null >/dev/null 2>&1 &); "

#ifdef __linux__
#define AIRTIGHT COUNT_OF(all_modes)
#else
#define AIRTIGHT 0
#endif

static int start_tree(struct client *client, const char *mode, const char *extra)
{
    const int id = client_exec(client, mode, TREE, extra);
    WAIT_FOR(survivors("sleep 600") == TREE_SIZE);
    return id;
}

static void expect_end(struct client *client, int id, const char *status)
{
    assert_json(client_finish(client, id).result, "{'status':'%s'}", status);
    ck_assert_uint_eq(survivors("sleep 600"), 0);
}

TEST_LOOP(a_timeout_kills_the_whole_tree, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    const int64_t before = now_ms();
    const struct run ended = run_with(mode, TREE, "{'timeout':'1s'}");
    assert_json(ended.result, "{'status':'timed_out','exit_code':null,'signal_name':'SIGTERM'}");
    ck_assert_int_ge(now_ms() - before, 990);
    ck_assert_uint_eq(survivors("sleep 600"), 0);
}

TEST(a_timeout_of_0_is_none_and_a_vast_one_does_not_wrap)
{
    assert_ok(run_with(READ_ONLY, "sleep 0.1", "{'timeout':0}"));
    assert_ok(run_with(READ_ONLY, "sleep 0.1", "{'timeout':4294967297}"));
}

TEST_LOOP(a_cancel_kills_the_whole_tree_and_spares_other_jobs, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    struct client *client = client_open();
    const int other = client_exec_ready(client, mode, "echo ready; cat", "{'stdin':true}");
    const int id = start_tree(client, mode, NULL);
    assert_json(client_act(client, "cancel", id, NULL), "{'result':{'job':'%s'}}",
                text_at(client_event(client, id, "started"), "job"));
    expect_end(client, id, "cancelled");
    client_act(client, "write", other, "{'data':'alive','close':true}");
    assert_prints(client_finish(client, other), "ready\nalive");
}

TEST(an_id_is_one_connections_and_a_job_is_anyones)
{
    struct client *owner = client_open(), *other = client_open();
    const int id = start_tree(owner, READ_ONLY, NULL);
    assert_error(client_act(other, "cancel", id, NULL), "NOT_FOUND", "");
    client_result(other, "cancel",
                  js("{'job':'%s'}", text_at(client_event(owner, id, "started"), "job")));
    expect_end(owner, id, "cancelled");
}

TEST(a_language_servers_cancel_works)
{
    struct client *client = client_open_headers();
    const int id = start_tree(client, READ_ONLY, NULL);
    client_notify(client, "$/cancelRequest", js("{'id':%d}", id));
    expect_end(client, id, "cancelled");
}

#define TRAPPING(action) "trap '" action "' TERM; echo ready; while :; do sleep 0.05; done 2>&-"

TEST_LOOP(a_trap_gets_to_run, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    struct client *client = client_open();
    const int id =
        client_exec_ready(client, mode, TRAPPING("sleep 0.1; echo tidied; exit 7"), NULL);
    client_act(client, "cancel", id, NULL);
    const struct run ended = client_finish(client, id);
    assert_json(ended.result, "{'status':'cancelled','exit_code':7,'signal':null}");
    ck_assert_str_eq(ended.out, "ready\ntidied\n");
}

TEST_LOOP(a_childs_trap_gets_to_run_after_its_shell_has_died, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    struct client *client = client_open();
    const int id = client_exec_ready(client, mode,
                                     "(" TRAPPING("sleep 0.2; echo tidied; exit") ") & wait", NULL);
    client_act(client, "cancel", id, NULL);
    ck_assert_str_eq(client_finish(client, id).out, "ready\ntidied\n");
}

TEST(a_trap_gets_to_run_on_a_timeout)
{
    daemon_start_tuned(PATIENT);
    const struct run ended =
        run_with(WORKSPACE_WRITE, TRAPPING("echo tidied; exit 0"), "{'timeout':'1s'}");
    assert_json(ended.result, "{'status':'timed_out','exit_code':0}");
    ck_assert_str_eq(ended.out, "ready\ntidied\n");
}

TEST_LOOP(what_ignores_sigterm_is_killed_after_the_grace_period, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, HASTY);
    struct client *client = client_open();
    const int id = client_exec(client, mode, "trap '' TERM; " TREE, NULL);
    WAIT_FOR(survivors("sleep 600") == TREE_SIZE);
    const int64_t before = now_ms();
    client_act(client, "cancel", id, NULL);
    assert_json(client_finish(client, id).result, "{'status':'cancelled','signal_name':'SIGKILL'}");
    ck_assert_int_ge(now_ms() - before, 90);
    ck_assert_uint_eq(survivors("sleep 600"), 0);
}

TEST(a_job_in_its_grace_period_is_ending_and_a_second_cancel_is_harmless)
{
    daemon_start_tuned(PATIENT);
    struct client *client = client_open();
    const int id =
        client_exec_ready(client, READ_ONLY, "trap '' TERM; echo ready; sleep 600", NULL);
    for (int i = 0; i < 2; i++)
        assert_json(client_act(client, "cancel", id, NULL), "{'result':{}}");
    assert_json(daemon_call("jobs", NULL), "{'jobs':[{'state':'ending'}]}");
    client_act(client, "signal", id, "{'signal':'KILL'}");
    expect_end(client, id, "cancelled");
}

TEST_LOOP(a_stopped_command_can_be_cancelled, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    struct client *client = client_open();
    const int id = start_tree(client, mode, NULL);
    client_act(client, "signal", id, "{'signal':'SIGSTOP'}");
    client_act(client, "cancel", id, NULL);
    expect_end(client, id, "cancelled");
}

TEST_LOOP(a_background_process_neither_delays_nor_outlives_its_job, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    assert_prints(run(mode, "sleep 600 & echo ok"), "ok\n");
    const char *numbers = sh("seq 50000");
    assert_prints(run(mode, "trap '' TERM HUP; sleep 600 & seq 50000"), numbers);
    ck_assert_uint_eq(survivors("sleep 600"), 0);
    assert_exit(run(mode, "yes >&2 & exit 3"), 3);
    ck_assert_uint_eq(survivors("yes"), 0);
}

TEST_LOOP(a_command_leads_its_own_process_group, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    assert_prints(run(mode, "trap 'echo caught' TERM; kill -0 -- -$$ && kill 0; echo after"),
                  "caught\nafter\n");
    assert_json(run(mode, "kill -KILL 0").result, "{'status':'signaled','signal':9}");
}

TEST_LOOP(a_disconnect_cancels_every_job_of_that_connection, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, HASTY);
    struct client *leaving = client_open(), *staying = client_open();
    start_tree(leaving, mode, NULL);
    client_notify(leaving, "exec", exec_params(mode, "trap '' TERM; sleep 600", NULL));
    client_exec(staying, mode, "sleep 601", NULL);
    WAIT_FOR(survivors("sleep 60") == TREE_SIZE + 2);
    client_close(leaving);
    WAIT_FOR(survivors("sleep 600") == 0 && daemon_counter("running") == 1);
    ck_assert_uint_eq(survivors("sleep 601"), 1);
}

TEST(a_trap_that_prints_gets_to_run_on_a_disconnect)
{
    daemon_start_tuned(PATIENT);
    struct client *client = client_open();
    client_exec_ready(client, WORKSPACE_WRITE, TRAPPING("seq 100000 && touch tidied; exit"), NULL);
    client_close(client);
    WAIT_FOR(exists("tidied"));
}

/* The pauses spread the blow over a job's start. */
TEST_LOOP(a_cancel_or_disconnect_at_any_moment_leaves_nothing, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, HASTY);
    struct client *client = client_open();
    for (int delay = 0; delay < 12; delay++) {
        struct client *leaving = client_open();
        client_exec(leaving, mode, "sleep 601 & sleep 601", NULL);
        const int id = client_exec(client, mode, TREE, NULL);
        pause_ms(delay * delay / 4);
        client_notify(client, "cancel", js("{'id':%d}", id));
        client_close(leaving);
        expect_end(client, id, "cancelled");
    }
    WAIT_FOR(json_array_size(at(daemon_call("jobs", NULL), "jobs")) == 0);
    ck_assert_uint_eq(survivors("sleep 601"), 0);
    WAIT_FOR(!exists(".git"));
}

TEST_LOOP(a_new_session_is_no_way_out, AIRTIGHT)
{
    daemon_start_tuned(HASTY);
    struct client *client = client_open();
    for (int cancelling = 0; cancelling < 2; cancelling++) {
        const int id =
            client_exec(client, all_modes[_i], "trap '' TERM; " FUGITIVE "cat", "{'stdin':true}");
        WAIT_FOR(survivors("sleep 600") == 1);
        if (cancelling)
            client_act(client, "cancel", id, NULL);
        else
            client_act(client, "write", id, "{'close':true}");
        expect_end(client, id, cancelling ? "cancelled" : "exited");
    }
}

TEST_LOOP(nothing_survives_sigkill_of_the_daemon, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    const bool airtight = _i < (int)AIRTIGHT;
    struct client *client = client_open();
    assert_ok(run(mode, "true"));
    client_exec(client, mode, fmt("trap '' TERM HUP; %s" TREE, airtight ? FUGITIVE : ""), NULL);
    WAIT_FOR(survivors("sleep 600") == (size_t)TREE_SIZE + airtight);
    daemon_end(SIGKILL);
    WAIT_FOR(survivors("") == 0);
}

TEST_EACH(nothing_survives_sigkill_of_the_daemon_during_a_launch, all_modes)
{
    for (int delay = 0; delay < 6; delay++) {
        daemon_start();
        struct client *client = client_open();
        for (int i = 0; i < 3; i++)
            client_exec(client, all_modes[_i], "sleep 600", NULL);
        pause_ms(delay * delay);
        daemon_end(SIGKILL);
        WAIT_FOR(survivors("") == 0);
    }
}

TEST_LOOP(a_lost_supervisor_is_an_error_and_takes_its_command_along, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    struct client *client = client_open();
    const int id = client_exec(client, mode, "exec sleep 600", NULL);
    client_event(client, id, "started");
    kill(supervisor_of("sleep 600"), SIGKILL);
    assert_refused(client_finish(client, id), "EXECUTION_ERROR", "supervisor");
    WAIT_FOR(survivors("sleep 600") == 0);
    assert_ok(run(mode, "true"));
}

TEST(a_stopped_supervisor_does_not_defeat_a_cancel)
{
    daemon_start_tuned(HASTY);
    struct client *client = client_open();
    const int id = client_exec(client, FULL_ACCESS, "exec sleep 600", NULL);
    client_event(client, id, "started");
    kill(supervisor_of("sleep 600"), SIGSTOP);
    client_act(client, "cancel", id, NULL);
    assert_json(client_finish(client, id).result, "{'status':'cancelled'}");
    WAIT_FOR(survivors("sleep 600") == 0);
}

TEST_LOOP(a_stopping_daemon_ends_its_jobs_and_answers_them, 2 * SUPERVISIONS)
{
    const char *mode = start_supervision(_i / 2, PATIENT ",'max_jobs':2");
    struct client *client = client_open();
    const int tree = start_tree(client, mode, NULL);
    const int tidy = client_exec_ready(client, mode, TRAPPING("echo tidied; exit"), NULL);
    const int queued = client_exec(client, mode, "echo ran", NULL);
    WAIT_FOR(daemon_counter("queued") == 1);
    if (_i % 2)
        daemon_call("shutdown", NULL);
    else
        kill(daemon_pid(), SIGTERM);

    expect_end(client, tree, "cancelled");
    ck_assert_str_eq(client_finish(client, tidy).out, "ready\ntidied\n");
    assert_json(client_finish(client, queued).result,
                "{'status':'cancelled','exit_code':null,'signal':null}");
    assert_ok(daemon_end(0));
    WAIT_FOR(survivors("") == 0);
    assert_prints(unconfined("ls -A"), "");
}

TEST(a_stop_that_is_taken_back_before_the_start_leaves_the_command_running)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    const int first = client_exec(client, READ_ONLY, "sleep 600", NULL);
    const int queued = client_exec(client, READ_ONLY, "sleep 0.1; echo ran", NULL);
    assert_json(client_act(client, "signal", queued, "{'signal':'STOP'}"), "{'result':{}}");
    assert_json(client_act(client, "signal", queued, "{'signal':'CONT'}"), "{'result':{}}");
    client_act(client, "cancel", first, NULL);
    assert_prints(client_finish(client, queued), "ran\n");
}

TEST_LOOP(a_signal_reaches_the_whole_group_by_any_spelling, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, PATIENT);
    struct client *client = client_open();
    const char *spellings[] = {"'SIGUSR1'", "'USR1'", fmt("%d", SIGUSR1)};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const int id =
            client_exec(client, mode, "trap 'echo caught' USR1; sleep 600; echo $?", NULL);
        WAIT_FOR(survivors("sleep 600") == 1);
        assert_json(client_act(client, "signal", id, fmt("{'signal':%s}", spellings[i])),
                    "{'result':{}}");
        assert_prints(client_finish(client, id), fmt("caught\n%d\n", 128 + SIGUSR1));
    }
    const int id = start_tree(client, mode, NULL);
    client_act(client, "signal", id, "{'signal':'HUP'}");
    expect_end(client, id, "signaled");
}

TEST(a_signal_sent_before_the_command_starts_is_not_lost)
{
    struct client *client = client_open();
    const int id = client_exec(client, WORKSPACE_WRITE, NULL, "{'command':['sleep','600']}");
    assert_json(client_act(client, "signal", id, "{'signal':'INT'}"), "{'result':{}}");
    ck_assert_ptr_nonnull(client_finish(client, id).result);
    ck_assert_uint_eq(survivors("sleep 600"), 0);
}
