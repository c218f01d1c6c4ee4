/* exec: its forms, its environment, its output and its result. */
#include "tests/integration/harness.h"

#include <poll.h>

TEST_EACH(a_result_tells_how_the_command_ended, all_modes)
{
    const struct run failed = run(all_modes[_i], "echo out; echo err >&2; exit 42");
    assert_json(failed.result, "{'status':'exited','exit_code':42,'signal':null,'mode':'%s'}",
                all_modes[_i]);
    ck_assert_str_eq(failed.out, "out\n");
    ck_assert_str_eq(failed.err, "err\n");
    ck_assert_ptr_null(at(failed.result, "stdout"));

    assert_json(run(all_modes[_i], "kill -KILL $$").result,
                "{'status':'signaled','exit_code':null,'signal':9,'signal_name':'SIGKILL'}");
    assert_json(run(all_modes[_i], "kill -TERM $$").result, "{'status':'signaled','signal':15}");

    /* Neither a signal nor a failed set-up, although both are often told by these numbers. */
    static const int codes[] = {1, 125, 137, 255};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        assert_exit(run(all_modes[_i], fmt("exit %d", codes[i])), codes[i]);
}

TEST(the_duration_is_the_running_time)
{
    const int64_t before = now_ms();
    const int64_t duration = int_at(run(READ_ONLY, "sleep 0.2").result, "duration_ms");
    ck_assert_int_ge(duration, 100);
    ck_assert_int_le(duration, now_ms() - before + 1);
}

TEST(params_may_be_positional)
{
    const char *cwd = quoted(fx.workspace);
    assert_prints(run_params(js("['read_only',%s,'pwd']", cwd)), fmt("%s\n", fx.workspace));
    assert_prints(run_params(js("['workspace_write',%s,['echo','a'],'30s']", cwd)), "a\n");
    assert_json(run_params(js("['read_only',%s,'sleep 600',50]", cwd)).result,
                "{'status':'timed_out'}");
}

TEST_EACH(an_argv_reaches_the_program_untouched, all_modes)
{
    assert_prints(
        run_with(all_modes[_i], NULL,
                 "{'command':['printf','[%s]','a b','','$HOME','*',\"it's\",'\\n','é','--']}"),
        "[a b][][$HOME][*][it's][\n][é][--]");
}

TEST_EACH(a_string_goes_to_bash_with_no_start_up_files, all_modes)
{
    for (const char *const *name = ARGS(".bashrc", ".bash_profile", ".profile"); *name; name++)
        write_file(fmt("%s/%s", fx.home, *name), "echo sourced");
    assert_prints(
        run(all_modes[_i], "a=(x 'y z')\necho \"${a[1]}\" $#; shopt -q login_shell || echo é"),
        "y z 0\né\n");
    assert_prints(run(all_modes[_i], ""), "");
    assert_exit(run(all_modes[_i], "--version"), 127);
}

TEST_EACH(a_program_is_found_by_the_commands_own_path, all_modes)
{
    write_script("bin/tool", "echo found");
    write_file("plain", "echo no");
    const char *mode = all_modes[_i], *path = quoted(fmt("%s/bin", fx.workspace));
    assert_prints(run_with(mode, NULL, fmt("{'command':['tool'],'env':{'PATH':%s}}", path)),
                  "found\n");
    assert_prints(run_with(mode, "tool", fmt("{'env':{'PATH':%s}}", path)), "found\n");
    assert_prints(run_with(mode, NULL, "{'command':['bin/tool']}"), "found\n");

    const struct run missing = run_with(mode, NULL, "{'command':['tool']}");
    assert_exit(missing, 127);
    assert_contains(missing.err, "tool");
    assert_exit(run_with(mode, NULL, "{'command':['./plain']}"), 126);
    assert_exit(run_with(mode, NULL, "{'command':['./bin']}"), 126);
}

TEST_LOOP(a_command_longer_than_one_argument_runs, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "");
    const char *text = repeat("$a 'b' \"c\" \\ é\n", 200 * KIB / 16);
    const char *command = fmt("cat <<'END'\n%sEND\ncat; echo $0 $#; exit 5", text);
    struct client *client = client_open();
    const int id = client_exec(client, mode, command, "{'stdin':true}");
    client_act(client, "write", id, "{'data':'stdin ','close':true}");
    const struct run ended = client_finish(client, id);
    assert_exit(ended, 5);
    const char *expected = fmt("%sstdin %s", text, run(mode, "echo $0 $#").out);
    assert_bytes(ended, expected, strlen(expected));
}

TEST(commands_on_both_sides_of_the_argument_limit_run)
{
    for (size_t size = 128 * KIB - 2; size <= 128 * KIB + 1; size++)
        assert_prints(run(READ_ONLY, fmt("%secho ok", repeat("\n", size - 7))), "ok\n");
}

TEST(an_argv_that_the_system_cannot_pass_is_explained)
{
    const struct run ended =
        run_with(READ_ONLY, NULL, fmt("{'command':['true','%s']}", repeat("x", MIB - 16)));
    ck_assert_msg(ended.error, "%s", describe(ended));
    assert_contains(text_at(ended.error, "message"), "`command`");
}

TEST_EACH(the_daemons_environment_is_filtered, all_modes)
{
    setenv("API_TOKEN", "hunter2", 1);
    daemon_start(.env = ARGS("TZ=Asia/Tokyo", "LC_TIME=C", "BASH_ENV=/nowhere"));
    assert_hidden(all_modes[_i], "env", "hunter2");
    assert_prints(
        run(all_modes[_i], "echo $TZ $LC_TIME $LANG $TERM $HOME $PATH ${BASH_ENV-unset}"),
        fmt("Asia/Tokyo C %s xterm %s %s unset\n", SYSTEM_LOCALE, fx.home, getenv("PATH")));
}

TEST_EACH(no_process_in_the_sandbox_holds_the_daemons_secrets, sandboxed_modes)
{
    daemon_start(.env = ARGS("API_TOKEN=hunter2"));
    const struct run seen =
        run_with(sandboxed_modes[_i], "cat /proc/[0-9]*/environ | tr '\\0' ' '; env",
                 "{'env':{'MINE':'visible'}}");
    assert_contains(seen.out, "MINE=visible");
    assert_lacks(seen.out, "hunter2");
}

TEST_EACH(env_sets_overrides_and_unsets_for_one_command, all_modes)
{
    const char *command = "printf '%s|' \"${A-unset}\" \"${EMPTY-unset}\" $TERM ${USER:+user}";
    assert_prints(run_with(all_modes[_i], command,
                           "{'env':{'A':'a=b\\n$c é','EMPTY':'','TERM':'vt100','USER':null}}"),
                  "a=b\n$c é||vt100|");
    assert_prints(run(all_modes[_i], command), "unset|unset|xterm|user|");
}

TEST(a_requests_environment_and_command_stay_out_of_the_launcher)
{
    struct client *client = client_open();
    client_exec_ready(client, WORKSPACE_WRITE, "echo ready; exec sleep 600 # confidential",
                      "{'env':{'TOKEN':'confidential'}}");
    WAIT_FOR(survivors("sleep 600") == 1);
    for (const pid_t *pid = system_processes(); *pid; pid++)
        if (fixture_owns(*pid) && *pid != getpid())
            assert_lacks(system_command_line(*pid), "confidential");
}

static void spoil_signals(void)
{
    sigset_t some;
    sigemptyset(&some);
    sigaddset(&some, SIGUSR1);
    sigaddset(&some, SIGCHLD);
    sigprocmask(SIG_BLOCK, &some, NULL);
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
}

TEST_EACH(a_command_starts_with_default_signals, all_modes)
{
    daemon_start(.hook = spoil_signals);
    static const int fatal[] = {SIGPIPE, SIGINT, SIGUSR1, SIGUSR2, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        assert_json(run(all_modes[_i], fmt("exec sh -c 'kill -%d $$'", fatal[i])).result,
                    "{'signal':%d}", fatal[i]);
}

TEST_EACH(a_command_has_the_usual_umask, all_modes)
{
    assert_prints(run(all_modes[_i], "umask"), "0022\n");
}

TEST_LOOP(output_is_byte_exact, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, ""), *bytes = noise(MIB);
    write_bytes("noise", bytes, MIB);
    const struct run both = run(mode, "cat noise >&2 & cat noise; wait");
    assert_bytes(both, bytes, MIB);
    ck_assert(both.err_length == MIB && memcmp(both.err, bytes, MIB) == 0);
    assert_bytes(run(mode, "printf 'a\\0b'"), "a\0b", 3);
    assert_bytes(run(mode, "printf 'cut \\xe6\\x97'"), "cut \xe6\x97", 6);
}

static void expect_only_text(struct client *client)
{
    client_request(client, "jobs", NULL);
    size_t chunks = 0;
    for (const json_t *frame; at(frame = client_next(client), "method");) {
        ck_assert_ptr_null(at(frame, "params.encoding"));
        chunks += at(frame, "params.data") != NULL;
    }
    ck_assert_uint_gt(chunks, 1);
}

TEST(text_stays_text_however_it_is_cut)
{
    const char *text = repeat("日本語 \"🙂\"\t\\\x1b\n", 50000);
    write_file("text", text);
    struct client *client = client_open();
    assert_bytes(client_finish(client, client_exec(client, READ_ONLY, "cat text", NULL)), text,
                 strlen(text));
    expect_only_text(client);

    const int id = client_exec_ready(
        client, READ_ONLY, "printf 'ready\\xe6'; read; printf '\\x97\\xa5'", "{'stdin':true}");
    client_type(client, id, "\n");
    assert_prints(client_finish(client, id), "ready日");
    expect_only_text(client);
}

TEST_EACH(the_standard_streams_can_be_opened_by_name, all_modes)
{
    const struct run ended = run(all_modes[_i], "cat /dev/stdin >/dev/stdout; echo e >/dev/stderr");
    assert_prints(ended, "");
    ck_assert_str_eq(ended.err, "e\n");
}

TEST_EACH(merge_stderr_keeps_the_order_of_both_streams, all_modes)
{
    const struct run ended = run_with(
        all_modes[_i], "for i in {1..50}; do echo o; echo e >&2; done", "{'merge_stderr':true}");
    assert_prints(ended, repeat("o\ne\n", 50));
    ck_assert_uint_eq(ended.err_length, 0);
}

TEST(a_command_may_close_its_streams_and_go_on)
{
    assert_exit(run(WORKSPACE_WRITE, "exec >&- 2>&-; sleep 0.1; touch after; exit 4"), 4);
    ck_assert(exists("after"));
}

TEST(without_streaming_the_result_holds_the_output)
{
    struct client *client = client_open();
    client_exec(client, READ_ONLY, "echo é; printf '\\xff\\0' >&2", "{'stream':false}");
    assert_json(client_next(client), "{'method':'started'}");
    const json_t *result = at(client_next(client), "result");
    assert_json(result, "{'stdout':'é\\n','stderr':'/wA=','stderr_encoding':'base64'}");
    ck_assert_int_eq(json_integer_value(at(result, "stdout_truncated")), 0);
    assert_json(run_with(READ_ONLY, "true", "{'stream':false}").result,
                "{'stdout':'','stderr':''}");
}

TEST(max_output_keeps_the_head_and_the_tail)
{
    const char *command = "printf HEAD; head -c 3000000 /dev/zero | tr '\\0' x; printf TAIL";
    assert_json(run_with(READ_ONLY, fmt("%s; printf 12345678 >&2", command),
                         "{'stream':false,'max_output':8}")
                    .result,
                "{'stdout':'HEADTAIL','stdout_truncated':3000000,'stdout_cut_at':4,"
                "'stderr':'12345678'}");
    const struct run by_default = run_with(READ_ONLY, command, "{'stream':false}");
    ck_assert_uint_eq(by_default.out_length, MIB);
    assert_json(by_default.result, "{'stdout_truncated':%zu}", 3000008 - MIB);
}

static const char *read_some(int fd)
{
    char *text = keep(calloc(64, 1));
    ck_assert_int_eq(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS), 1);
    ck_assert_int_gt(read(fd, text, 63), 0);
    return text;
}

TEST_EACH(pipes_hands_over_the_commands_own_streams, all_modes)
{
    struct client *client = client_open();
    const int id =
        client_exec(client, all_modes[_i], "echo out; echo err >&2; exec yes", "{'pipes':true}");
    client_event(client, id, "started");
    const int out = client_take_descriptor(client), err = client_take_descriptor(client);
    ck_assert_str_eq(read_some(err), "err\n");
    ck_assert_mem_eq(read_some(out), "out\n", 4);
    close(out);
    const struct run ended = client_finish(client, id);
    assert_json(ended.result, "{'signal_name':'SIGPIPE'}");
    ck_assert_uint_eq(ended.out_length + ended.err_length, 0);
}

TEST(many_jobs_on_many_connections_run_at_once_and_never_cross)
{
    enum { CONNECTIONS = 4, JOBS = 6 };
    struct client *clients[CONNECTIONS];
    for (int c = 0; c < CONNECTIONS; c++) {
        clients[c] = client_open();
        for (int j = 1; j <= JOBS; j++)
            client_exec(clients[c], all_modes[j % 3],
                        fmt("read; yes %d.%d | head -n 9000; exit %d", c, j, j), "{'stdin':true}");
    }
    WAIT_FOR(daemon_counter("started") == CONNECTIONS * JOBS);
    for (int i = 0; i < CONNECTIONS * JOBS; i++)
        client_notify(clients[i / JOBS], "write", js("{'id':%d,'close':true}", i % JOBS + 1));
    for (int c = 0; c < CONNECTIONS; c++) {
        for (int j = 1; j <= JOBS; j++) {
            const struct run ended = client_finish(clients[c], j);
            assert_exit(ended, j);
            assert_bytes(ended, repeat(fmt("%d.%d\n", c, j), 9000), 4 * 9000);
        }
    }
}

TEST_EACH(a_deleted_cwd_is_an_error_for_that_request_alone, all_modes)
{
    sh("git init -q gone");
    const char *there = fmt("{'cwd':%s,'stdin':true}", quoted(fmt("%s/gone", fx.workspace)));
    struct client *client = client_open();
    assert_ok(run_with(all_modes[_i], "true", there));
    const int id = client_exec_ready(client, all_modes[_i], "echo ready; read; echo still", there);
    sh("rm -rf gone");
    client_notify(client, "write", js("{'id':%d,'close':true}", id));
    ck_assert(client_finish(client, id).result);
    assert_refused(run_with(all_modes[_i], "true", there), "INVALID_PARAMS", "cwd");
    make_directory("gone");
    assert_prints(run_with(all_modes[_i], "pwd", there), fmt("%s/gone\n", fx.workspace));
}

static void enter_doomed_directory(void)
{
    if (chdir("outside") != 0)
        _exit(1);
}

TEST(the_daemon_outlives_the_directory_that_it_started_in)
{
    daemon_start(.hook = enter_doomed_directory);
    ck_assert_int_eq(rmdir(fx.outside), 0);
    for (size_t i = 0; i < COUNT_OF(all_modes); i++) {
        const struct run ended = run(all_modes[i], "pwd");
        assert_prints(ended, fmt("%s\n", fx.workspace));
        ck_assert_str_eq(ended.err, "");
    }
}

static const char *const unfinished[] = {"\\303", "\\377a\\342\\202"};

TEST_EACH(binary_output_that_ends_like_half_a_character_still_arrives, unfinished)
{
    struct client *client = client_open();
    const int id =
        client_exec(client, READ_ONLY, fmt("printf '%s'; sleep 600", unfinished[_i]), NULL);
    client_await(client, id, _i == 0 ? "\303" : "\377a\342\202");
    ck_assert(!client_answered(client, id));
}
