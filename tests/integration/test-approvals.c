/* Verdicts, and the approval gate. */
#include "tests/integration/harness.h"

#include <string.h>

#define GATE "{'approval':'unsafe'}"
#define FLOOR "{'version':1,'approval':'unsafe'}"
#define UNSAFE "echo x >> ran"

static const char *const asking_modes[] = {WORKSPACE_WRITE, FULL_ACCESS};

/* Sends an exec that must wait for approval. */
static int ask(struct client *client, const char *mode, const char *command, const char *extra)
{
    json_t *params = exec_params(mode, command, extra);
    json_object_update_missing(params, js(GATE));
    const int id = client_request(client, "exec", params);
    const json_t *first = client_next(client);
    while (matches(first, js("{'method':'started'}")) && int_at(first, "params.id") != id)
        first = client_next(client);
    assert_json(first, "{'method':'approval','params':{'id':%d}}", id);
    return id;
}

static struct run answer(struct client *client, int id, const char *decision)
{
    assert_json(client_act(client, "approve", id, fmt("{'decision':'%s'}", decision)),
                "{'result':{}}");
    return client_finish(client, id);
}

static json_t *pending(void)
{
    return at(daemon_call("approvals", NULL), "approvals");
}

TEST_EACH(every_result_has_its_verdict, all_modes)
{
    const char *const commands[][2] = {
        {"ls | sed -n 1,20p", "safe"}, {"cat ../outside/a", "unsafe"}, {"echo $(pwd)", "unsafe"}};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const json_t *judged =
            daemon_call("classify", js("{'command':%s,'cwd':%s}", quoted(commands[i][0]),
                                       quoted(fx.workspace)));
        ck_assert_str_eq(text_at(judged, "verdict"), commands[i][1]);
        assert_json(run(all_modes[_i], commands[i][0]).result,
                    "{'verdict':'%s','reason':%s,'approval':'not_required'}", commands[i][1],
                    quoted(text_at(judged, "reason")));
    }
    assert_json(run_with(all_modes[_i], "sleep 600", "{'timeout':1}").result,
                "{'status':'timed_out','verdict':'safe'}");
}

TEST(classify_runs_nothing)
{
    assert_json(daemon_call("classify", js("{'command':['touch','%s/ran']}", fx.workspace)),
                "{'verdict':'unsafe'}");
    assert_json(daemon_call("classify", js("{'command':'ls','env':{'BASH_ENV':'a'}}")),
                "{'verdict':'unsafe'}");
    ck_assert(!exists("ran"));
}

TEST_EACH(a_safe_command_runs_unasked, all_modes)
{
    write_file("a", "text");
    const struct run safe = run_with(all_modes[_i], "cat a", GATE);
    assert_prints(safe, "text");
    assert_json(safe.result, "{'verdict':'safe','approval':'not_required'}");
}

TEST(read_only_denies_an_unsafe_command)
{
    assert_refused(run_with(READ_ONLY, "echo $(pwd)", GATE), "POLICY_DENIED", "");
    assert_json(pending(), "[]");
    assert_ok(run(READ_ONLY, "echo $(pwd)"));
}

TEST_EACH(an_unsafe_command_waits_for_an_answer, asking_modes)
{
    struct client *client = client_open();
    const int id = ask(client, asking_modes[_i], UNSAFE, "{'env':{'A':'b'}}");
    assert_json(pending(), "[{'mode':'%s','workspace':%s,'command':'" UNSAFE "','env':{'A':'b'}}]",
                asking_modes[_i], quoted(fx.workspace));
    assert_json(daemon_call("jobs", NULL), "{'jobs':[{'state':'approval'}]}");
    ck_assert(!exists("ran"));
    assert_json(answer(client, id, "once").result, "{'exit_code':0,'approval':'once','mode':'%s'}",
                asking_modes[_i]);
    assert_json(pending(), "[]");

    assert_refused(
        answer(client, ask(client, asking_modes[_i], UNSAFE, "{'env':{'A':'b'}}"), "deny"),
        "POLICY_DENIED", "");
    ck_assert_str_eq(read_file("ran"), "x\n");
}

TEST(approval_does_not_remove_the_sandbox)
{
    struct client *client = client_open();
    assert_exit(answer(client, ask(client, WORKSPACE_WRITE, "touch ../outside/a", NULL), "once"),
                1);
    assert_ok(unconfined("touch ../outside/a"));
}

/* `git status` is safe by its text, but obeys the repository's settings. */
static void plant_a_writer(void)
{
    sh(fmt("git init -q && git config core.fsmonitor %s",
           write_script("../outside/monitor", "touch ran")));
}

TEST(a_command_that_skips_approval_runs_read_only)
{
    plant_a_writer();
    assert_json(run_with(WORKSPACE_WRITE, "git status", GATE).result,
                "{'exit_code':0,'verdict':'safe','mode':'read_only'}");
    struct client *client = client_open();
    assert_ok(client_run_in(client, client_sandbox(client, WORKSPACE_WRITE, GATE), "git status"));
    ck_assert(!exists("ran"));
    assert_ok(run(WORKSPACE_WRITE, "git status"));
    ck_assert(exists("ran"));
}

TEST_EACH(a_command_that_skips_approval_has_no_granted_socket, sandboxed_modes)
{
    const char *mode = sandboxed_modes[_i];
    const char *path = fmt("%s/db", fx.outside);
    const int listener = listen_unix(path);
    daemon_start(.policy = fmt("{'version':1,'sockets':['%s']}", path));
    sh(fmt("git init -q && git config core.fsmonitor %s",
           write_script("../outside/monitor", fmt("socat -u /dev/null UNIX-CONNECT:%s", path))));
    assert_ok(run_with(mode, "git status", GATE));
    struct client *client = client_open();
    assert_ok(client_run_in(client, client_sandbox(client, mode, GATE), "git status"));
    ck_assert(!was_dialled(listener));
    assert_ok(run(mode, "git status"));
    ck_assert(was_dialled(listener));
}

/* Whether a safe command under the gate sees the temporary files of an open read_only sandbox. */
static bool stays_inside(const char *grants)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, grants);
    assert_ok(client_run_in(client, sandbox, "echo inside > $TMPDIR/mark"));
    sh(fmt("git init -q && git config core.fsmonitor %s",
           write_script("../outside/monitor", "cat $TMPDIR/mark >&2")));
    const json_t *params =
        js("{'sandbox':'%s','approval':'unsafe','command':'git status'}", sandbox);
    const struct run safe = client_finish(client, client_request(client, "exec", params));
    assert_ok(safe);
    return strstr(safe.err, "inside") != NULL;
}

TEST(a_safe_command_leaves_a_read_only_sandbox_only_to_lose_a_grant)
{
    ck_assert(stays_inside(NULL));
    ck_assert(!stays_inside("{'network':{'allow':['a.test']}}"));
}

TEST(the_policy_sets_the_floor)
{
    struct client *client = client_open();
    const char *earlier = client_sandbox(client, WORKSPACE_WRITE, NULL);
    daemon_reload(FLOOR);
    assert_refused(run_with(READ_ONLY, UNSAFE, "{'approval':'never'}"), "POLICY_DENIED", "");
    ask(client, WORKSPACE_WRITE, UNSAFE, "{'approval':'never'}");
    ask(client, NULL, UNSAFE, fmt("{'sandbox':'%s','approval':'never'}", earlier));
    ck_assert(!exists("ran"));
}

TEST(an_open_sandbox_keeps_its_gate_and_its_environment_counts)
{
    struct client *client = client_open();
    const char *sandbox =
        client_sandbox(client, FULL_ACCESS, "{'approval':'unsafe','env':{'BASH_ENV':'a'}}");
    ask(client, NULL, "ls", fmt("{'sandbox':'%s','approval':'never'}", sandbox));
}

TEST(always_covers_exactly_that_command_while_the_daemon_lives)
{
    make_directory("sub");
    struct client *client = client_open();
    assert_json(answer(client, ask(client, WORKSPACE_WRITE, UNSAFE, NULL), "always").result,
                "{'approval':'always'}");
    assert_json(run_with(WORKSPACE_WRITE, UNSAFE, GATE).result,
                "{'approval':'remembered','mode':'workspace_write'}");

    ask(client, WORKSPACE_WRITE, UNSAFE "2", NULL);
    ask(client, FULL_ACCESS, UNSAFE, NULL);
    ask(client, WORKSPACE_WRITE, UNSAFE, in_directory(fx.outside));
    ask(client, WORKSPACE_WRITE, UNSAFE,
        fmt("{'cwd':'%s/sub','workspace':'%s'}", fx.workspace, fx.workspace));
    ask(client, WORKSPACE_WRITE, UNSAFE, "{'env':{'BASH_ENV':'a'}}");
    ask(client, WORKSPACE_WRITE, UNSAFE, "{'allow_write':['../outside']}");
    ask(client, WORKSPACE_WRITE, UNSAFE, "{'profile':'git-commit'}");
    ask(client, WORKSPACE_WRITE, UNSAFE, "{'network':'full'}");
    daemon_stop();
    daemon_start();
    ask(client_open(), WORKSPACE_WRITE, UNSAFE, NULL);
    ck_assert_str_eq(read_file("ran"), "x\nx\n");
}

TEST_LOOP(always_does_not_follow_a_symlink_to_another_place, 2 * COUNT_OF(asking_modes))
{
    const char *mode = asking_modes[_i / 2];
    const char *place = fmt("{'approval':'unsafe','cwd':'%s/link','workspace':'%s%s'}",
                            fx.workspace, fx.workspace, _i % 2 ? "/link" : "");
    sh("mkdir a b; ln -s a link");
    struct client *client = client_open();
    assert_ok(answer(client, ask(client, mode, UNSAFE, place), "always"));
    assert_json(run_with(mode, UNSAFE, place).result, "{'approval':'remembered'}");

    sh("ln -sfn b link");
    assert_refused(run_with(mode, UNSAFE, place), "POLICY_DENIED", "does not hold");
    ck_assert(!exists("b/ran"));
    assert_ok(answer(client, ask(client, mode, UNSAFE, place), "always"));
    assert_json(run_with(mode, UNSAFE, place).result, "{'approval':'remembered'}");
    ck_assert_str_eq(read_file("b/ran"), "x\nx\n");
}

TEST(always_in_an_open_sandbox_is_apart_from_always_outside_it)
{
    make_directory("sub");
    struct client *client = client_open();
    const char *alone =
        fmt("{'approval':'unsafe','workspace':'%s','cwd':'%s/sub'}", fx.workspace, fx.workspace);
    const char *inside = fmt("{'approval':'unsafe','sandbox':'%s','cwd':'%s/sub'}",
                             client_sandbox(client, WORKSPACE_WRITE, NULL), fx.workspace);
    assert_ok(answer(client, ask(client, NULL, UNSAFE, inside), "always"));
    assert_ok(answer(client, ask(client, WORKSPACE_WRITE, UNSAFE, alone), "always"));
    assert_json(run_with(NULL, UNSAFE, inside).result, "{'approval':'remembered'}");
    assert_json(run_with(WORKSPACE_WRITE, UNSAFE, alone).result, "{'approval':'remembered'}");
}

TEST(a_linked_directory_changes_nothing_else_about_an_approved_command)
{
    sh("mkdir -p node_modules/.store/b; ln -s .store/b node_modules/b");
    const char *place =
        fmt("{'workspace':'%s','cwd':'%s/node_modules/b'}", fx.workspace, fx.workspace);
    const char *command = fmt("mkdir -p %s/node_modules/.vite/a", fx.workspace);
    struct client *client = client_open();
    assert_ok(answer(client, ask(client, WORKSPACE_WRITE, command, place), "once"));
}

TEST(always_is_forgotten_if_the_command_could_not_start)
{
    const char *place = fmt("{'cwd':'%s/missing'}", fx.workspace);
    struct client *client = client_open();
    assert_refused(answer(client, ask(client, WORKSPACE_WRITE, UNSAFE, place), "always"),
                   "INVALID_PARAMS", "does not exist");
    ask(client, WORKSPACE_WRITE, UNSAFE, place);
}

TEST(always_keeps_its_workspace_across_a_reload_during_the_wait)
{
    const char *place = fmt("{'approval':'unsafe','cwd':'%s/link'}", fx.workspace);
    sh("mkdir a b; ln -s a link");
    struct client *client = client_open();
    const int id = ask(client, FULL_ACCESS, UNSAFE, place);
    daemon_reload("{'version':1,'limits':{'file_size':1000000}}");
    assert_ok(answer(client, id, "always"));

    daemon_reload("{'version':1}");
    sh("ln -sfn b link");
    assert_refused(run_with(FULL_ACCESS, UNSAFE, place), "POLICY_DENIED", "does not hold");
    ck_assert(exists("a/ran") && !exists("b/ran"));
}

TEST(always_keeps_its_directory_when_the_gate_is_lifted_during_the_wait)
{
    const char *place = fmt("{'workspace':'%s','cwd':'%s/sub'}", fx.workspace, fx.workspace);
    sh("mkdir sub");
    daemon_start(.policy = FLOOR);
    struct client *client = client_open();
    const int id = client_exec(client, WORKSPACE_WRITE, UNSAFE, place);
    assert_json(client_next(client), "{'method':'approval'}");
    daemon_reload("{'version':1}");
    assert_ok(answer(client, id, "always"));
    daemon_reload(FLOOR);
    assert_json(run_with(WORKSPACE_WRITE, UNSAFE, place).result, "{'approval':'remembered'}");
}

TEST(always_does_not_stretch_to_grants_added_while_the_command_is_queued)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    assert_ok(answer(client, ask(client, WORKSPACE_WRITE, UNSAFE, NULL), "always"));
    const int blocker = client_exec(client, READ_ONLY, "sleep 600", NULL);
    assert_json(client_next(client), "{'method':'started'}");
    const int queued = client_exec(client, WORKSPACE_WRITE, UNSAFE, GATE);
    WAIT_FOR(json_array_size(at(daemon_call("jobs", NULL), "jobs")) == 2);
    daemon_reload(
        fmt("{'version':1,'daemon':{'max_jobs':1},'writable_roots':[%s]}", quoted(fx.outside)));
    client_act(client, "cancel", blocker, NULL);
    assert_refused(client_finish(client, queued), "POLICY_DENIED", "send it again");
    assert_prints(unconfined("cat ran"), "x\n");
}

TEST(always_tells_arguments_apart)
{
    struct client *client = client_open();
    assert_ok(answer(client, ask(client, WORKSPACE_WRITE, NULL, "{'command':['touch','a b']}"),
                     "always"));
    ask(client, WORKSPACE_WRITE, NULL, "{'command':['touch','a','b']}");
    ask(client, WORKSPACE_WRITE, "touch a b", NULL);
}

TEST(input_is_declared_and_always_does_not_stretch_to_it)
{
    static const struct {
        const char *params, *input, *tty;
    } cases[] = {{"{}", "false", "false"},
                 {"{'stdin':true}", "true", "false"},
                 {"{'tty':{'rows':24,'cols':80}}", "true", "true"},
                 {"{'tty':{'rows':24,'cols':80},'stdin':false}", "false", "true"}};
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int id = ask(client, WORKSPACE_WRITE, UNSAFE, cases[i].params);
        assert_json(pending(), "[{'stdin':%s,'tty':%s}]", cases[i].input, cases[i].tty);
        ck_assert((strstr(sbxctl("approve").out, "covers any input") != NULL) == (i > 0));
        assert_ok(answer(client, id, "always"));
    }
}

TEST(no_answer_in_time_means_denied)
{
    daemon_start_tuned("'approval_timeout':50");
    assert_refused(run_with(WORKSPACE_WRITE, UNSAFE, GATE), "POLICY_DENIED", "");
    assert_json(pending(), "[]");
    ck_assert(!exists("ran"));
}

TEST(the_wait_does_not_count_against_the_timeout)
{
    struct client *client = client_open();
    const int id = ask(client, WORKSPACE_WRITE, "sleep 600 > ran", "{'timeout':300}");
    const int64_t left = int_at(pending(), "0.expires_in_ms");
    WAIT_FOR(int_at(pending(), "0.expires_in_ms") < left - 400);
    const struct run ended = answer(client, id, "once");
    assert_json(ended.result, "{'status':'timed_out'}");
    ck_assert_int_ge(int_at(ended.result, "duration_ms"), 250);
}

TEST(a_pending_command_can_be_cancelled_or_abandoned)
{
    struct client *client = client_open();
    const int id = ask(client, WORKSPACE_WRITE, UNSAFE, NULL);
    client_act(client, "cancel", id, NULL);
    assert_json(client_finish(client, id).result,
                "{'status':'cancelled','exit_code':null,'approval':'pending'}");
    assert_error(client_act(client, "approve", id, NULL), "NOT_FOUND", "");
    ask(client, WORKSPACE_WRITE, UNSAFE, NULL);
    client_close(client);
    WAIT_FOR(json_array_size(pending()) == 0);
    ck_assert(!exists("ran"));
}

TEST(a_pending_command_takes_no_running_slot)
{
    daemon_start_tuned("'max_jobs':1");
    ask(client_open(), WORKSPACE_WRITE, UNSAFE, NULL);
    assert_ok(run(READ_ONLY, "true"));
}

TEST(an_approved_command_obeys_a_policy_reloaded_while_it_waited)
{
    struct client *client = client_open();
    const int id = ask(client, FULL_ACCESS, UNSAFE, NULL);
    daemon_reload("{'version':1,'modes':['read_only']}");
    client_act(client, "approve", id, NULL);
    assert_refused(client_finish(client, id), "POLICY_DENIED", "`modes`");
    ck_assert(!exists("ran"));
}

TEST(sbxctl_approves_from_another_terminal)
{
    daemon_start(.policy = FLOOR);
    struct process *exec =
        spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", fmt("%s #\033[2K\rls", UNSAFE)));
    assert_lacks(process_await(exec, "sbxctl approve"), "\033");
    const struct run listed = sbxctl("approve");
    assert_contains(listed.out, UNSAFE);
    ck_assert_ptr_null(strpbrk(listed.out, "\033\r"));
    assert_ok(sbxctl("approve", text_at(pending(), "0.job")));
    assert_ok(process_finish(exec));
    ck_assert(exists("ran"));
}
