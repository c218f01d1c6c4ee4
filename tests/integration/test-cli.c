/* sbxctl's command line, its small verbs, and starting the daemon. */
#include "tests/integration/harness.h"

#include <fcntl.h>
#include <sys/stat.h>

static const struct {
    const char *words, *message;
} misuses[] = {
    {"", "a verb is needed"},
    {"frobnicate", "unknown verb 'frobnicate'"},
    {"exec", "a command is needed"},
    {"exec --alow-write x -- touch ran", "unknown option --alow-write"},
    {"exec --allow -- touch ran", "unknown option --allow;"},
    {"exec -z touch ran", "unknown option -z"},
    {"exec --timeout", "--timeout needs a value"},
    {"exec --json=yes touch ran", "--json takes no value"},
    {"exec -m rw touch ran", "read_only, workspace_write or danger_full_access, not 'rw'"},
    {"exec -t soon touch ran", "--timeout needs a duration"},
    {"exec -t -1 touch ran", "--timeout needs a duration"},
    {"exec --memory lots touch ran", "--memory needs a size"},
    {"exec --processes 1.5 touch ran", "--processes needs a whole number"},
    {"exec --network some touch ran", "--network is none or full"},
    {"exec --network full --deny-host a.test touch ran", "cannot be combined"},
    {"exec --approval maybe touch ran", "--approval is never or unsafe"},
    {"exec -c 'touch ran' extra", "one -c STRING or one PROGRAM"},
    {"exec -c 'touch ran' -c true", "one -c STRING or one PROGRAM"},
    {"exec -e =x touch ran", "a variable needs a name"},
    {"exec -C '' touch ran", "--cwd needs a path"},
    {"exec --tty -T touch ran", "not both"},
    {"exec --max-output 1K touch ran", "--max-output needs --json"},
    {"exec --in s1 --allow-write x touch ran", "give it to 'sbxctl open'"},
    {"exec touch ran $'\\xff'", "word 3 of the command is not valid UTF-8: '\\xff'"},
    {"$'\\e[2J'", "unknown verb '\\x1b[2J'"},
    {"status now", "unexpected argument 'now'"},
    {"cancel", "name a job"},
    {"close", "name a sandbox"},
    {"approve --deny", "name the job"},
    {"approve --deny --always j1", "not both"},
    {"cache", "one action: prune"},
    {"log --event begin", "start, end, refused, denial, allow or revoke"},
    {"log --since yesterday", "--since needs a duration"},
    {"log --file nowhere", "cannot read --file 'nowhere'"},
};

TEST(bad_usage_is_named_and_starts_nothing)
{
    for (size_t i = 0; i < COUNT_OF(misuses); i++) {
        const struct run refused = unconfined(fmt("sbxctl %s", misuses[i].words));
        assert_exit(refused, 125);
        assert_contains(refused.err, misuses[i].message);
        ck_assert_str_eq(refused.out, "");
    }
    ck_assert(!exists("ran") && !exists(fx.socket));
}
END_TEST

TEST(help_and_version_need_no_daemon)
{
    assert_prints(program(fx.sbxctl, "--version"), "sbxctl " SBX_VERSION "\n");
    assert_contains(sh("sbxctl --help"), "\n  exec        Run a command");
    assert_contains(sh("sbxctl exec --help"), "-t, --timeout DURATION");
    ck_assert_str_eq(sh("sbxctl --help | sed -En '/^Verbs:/,/^$/ { /^  [a-z]+ +[^A-Z ]/p; }'"), "");
    ck_assert_str_eq(sh("sbxctl help exec"), sh("sbxctl exec -h"));
    ck_assert(!exists(fx.socket));
}
END_TEST

TEST(only_verbs_with_work_to_do_start_the_daemon)
{
    static const char *const lines[] = {"status",   "ps",      "cancel j1",
                                        "close s1", "approve", "exec --no-autostart true"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const struct run refused = unconfined(fmt("sbxctl %s", lines[i]));
        assert_exit(refused, 125);
        assert_contains(refused.err, fmt("nothing listens on %s", fx.socket));
    }
    assert_prints(program(fx.sbxctl, "stop", "--json"), "{\"stopped\":false}\n");
    assert_json(parse(program(fx.sbxctl, "--json", "ps").out), "{'error':{'code':'NOT_RUNNING'}}");
    ck_assert(!exists(fx.socket));
}
END_TEST

/* Collecting the output ends only once nothing holds the pipes. */
TEST(a_started_daemon_keeps_nothing_of_its_caller)
{
    assert_prints(unconfined("CI=1 sbxctl exec -- echo hi 7>&1 8>&2 | cat"), "hi\n");
    const pid_t pid = (pid_t)int_at(daemon_status(), "pid");
    ck_assert_int_eq(getsid(pid), pid);
    assert_prints(unconfined("sbxctl exec -c 'echo ${CI-unset}'"), "unset\n");
#ifdef __linux__
    assert_prints(unconfined(fmt("sbxctl exec -m " FULL_ACCESS " -c 'ls /proc/self/fd | xargs'")),
                  "0 1 2 3\n");
#endif
}
END_TEST

#ifdef __linux__
TEST(a_started_daemon_leaves_its_callers_directory)
{
    assert_ok(unconfined("sbxctl exec -- true"));
    const struct run directory =
        program("readlink", fmt("/proc/%d/cwd", (int)int_at(daemon_status(), "pid")));
    SKIP_UNLESS(geteuid() == 0 || directory.exit_code == 0,
                "needs root, since the daemon is not dumpable");
    assert_prints(directory, "/\n");
}
#endif

TEST(a_crowd_starts_one_daemon)
{
    struct process *crowd[8];
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        crowd[i] = spawn(.argv = ARGS(fx.sbxctl, "exec", "echo", fmt("%zu", i)));
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        assert_prints(process_finish(crowd[i]), fmt("%zu\n", i));
    ck_assert_int_eq(daemon_counter("finished"), COUNT_OF(crowd));
}
END_TEST

TEST(a_daemon_that_cannot_start_says_why)
{
    write_policy("{'version':1,'modse':[]}");
    const struct run refused = program(fx.sbxctl, "exec", "touch", "ran");
    assert_exit(refused, 125);
    assert_contains(refused.err, "policy.json:1");
    assert_contains(refused.err, "modse");
    ck_assert(!exists("ran"));
}
END_TEST

TEST(a_killed_daemon_is_reported_and_replaced)
{
    daemon_start();
    struct process *job = spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", "echo up; sleep 600"));
    process_await(job, "up");
    daemon_end(SIGKILL);
    const struct run lost = process_finish(job);
    assert_exit(lost, 125);
    assert_contains(lost.err, "sbxd closed the connection");
    assert_prints(program(fx.sbxctl, "exec", "echo", "again"), "again\n");
}
END_TEST

TEST(the_socket_flag_chooses_the_daemon)
{
    const char *other = fmt("%s/run/other/s", fx.root);
    assert_prints(program(fx.sbxctl, "--socket", other, "exec", "echo", "hi"), "hi\n");
    assert_json(parse(sh(fmt("sbxctl status --json --socket=%s", other))), "{'socket':%s}",
                quoted(other));
    ck_assert(!exists(fx.socket));
    assert_ok(program(fx.sbxctl, "stop", "--socket", other));

    const struct run refused = program(fx.sbxctl, "exec", "--socket", repeat("x", 200), "true");
    assert_exit(refused, 125);
    assert_contains(refused.err, "too long");
}
END_TEST

TEST(stop_returns_once_the_daemon_has_gone)
{
    struct process *job = spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", "echo up; sleep 600"));
    process_await(job, "up");
    const pid_t pid = (pid_t)int_at(daemon_status(), "pid");
    assert_prints(program(fx.sbxctl, "stop"), "");
    ck_assert(!system_alive(pid));
    assert_exit(process_finish(job), 143);
}
END_TEST

TEST(status_shows_the_daemon)
{
    const struct run shown = sbxctl("status");
    assert_ok(shown);
    assert_contains(shown.out, fmt("pid           %d\n", daemon_pid()));
    assert_contains(shown.out, fmt("%s (absent; defaults apply)", fx.policy));
    assert_contains(shown.out, "running 0");
    assert_json(parse(sbxctl("status", "--json").out), "{'version':'" SBX_VERSION "'}");
}
END_TEST

static const char *only_job(void)
{
    return text_at(parse(sh("sbxctl ps --json")), "jobs.0.job");
}

TEST(ps_lists_a_job_and_cancel_ends_it)
{
    daemon_ensure();
    struct process *job =
        spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", "echo up; sleep 600 # \033[2J\nexit"));
    process_await(job, "up");
    const char *table = sh("sbxctl ps");
    assert_contains(table, fmt("\n%-9srunning", only_job()));
    assert_contains(table, "sleep 600 # \\x1b[2J\\nexit\n");

    const struct run cancelled = sbxctl("cancel", "j999", only_job());
    assert_exit(cancelled, 125);
    assert_contains(cancelled.err, "j999");
    const struct run ended = process_finish(job);
    assert_exit(ended, 143);
    assert_contains(ended.err, "cancelled");
}
END_TEST

TEST(cancel_can_send_one_signal)
{
    daemon_ensure();
    struct process *job =
        spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", "trap 'exit 7' HUP; echo up; read -r"),
              .open_stdin = true);
    process_await(job, "up");
    assert_ok(sbxctl("cancel", "-s", "HUP", only_job()));
    WAIT_FOR(!process_running(job));
    assert_exit(process_finish(job), 7);
}
END_TEST

TEST(an_open_sandbox_is_shared_until_it_is_closed)
{
    daemon_ensure();
    const char *name = sh("printf %s $(sbxctl open -e KEPT=yes --idle-timeout 10m)");
    assert_ok(sbxctl("exec", "--in", name, "-c", "echo shared > $TMPDIR/a; sleep 601 &"));
    assert_prints(sbxctl("exec", "--in", name, "-c", "cat $TMPDIR/a; echo $KEPT"), "shared\nyes\n");
    WAIT_FOR(survivors("sleep 601") == 1);
    assert_contains(sh("sbxctl ps"), "detached");
    assert_prints(sbxctl("close", name), "");
    ck_assert_uint_eq(survivors("sleep 601"), 0);
    const struct run gone = sbxctl("exec", "--in", name, "true");
    assert_exit(gone, 125);
    assert_contains(gone.err, name);
}
END_TEST

TEST(plan_runs_nothing)
{
    const struct run shown = sbxctl("plan", "--platform", "linux", "touch", "a b");
    assert_ok(shown);
    assert_contains(shown.out, "command       touch 'a b'\n");
    assert_contains(shown.out, "\n  --unshare-");
    assert_contains(shown.out, "credential stores that are absent");
    assert_lacks(shown.out, ".netrc (absent)");
    assert_contains(shown.out, fmt("writable    workspace   %s\n", fx.workspace));
    assert_contains(sbxctl("plan", "--platform", "darwin", "true").out, "      (deny default");
    ck_assert(!exists("a b"));
}
END_TEST

TEST(flags_become_the_rules)
{
    daemon_ensure();
    make_directory("sub/out");
    json_t *plan =
        parse(sh("cd sub && sbxctl plan --json --workspace .. -mworkspace_write "
                 "--allow-write out --deny-read=../secret --memory 1G --processes 50 "
                 "--cpu-time 2 --file-size 1M --allow-host a.test:443 --deny-host b.test "
                 "--approval unsafe --explain --profile git-commit make"));
    assert_json(at(plan, "rules"),
                "{'workspace':'%s','cwd':'%s/sub','approval':'unsafe','explain':true,"
                "'git_commit':true,'network':{'allow':['a.test:443'],'deny':['b.test']},'limits':"
                "{'memory':1073741824,'processes':50,'cpu_time':2000,'file_size':1048576}}",
                fx.workspace, fx.workspace);
    assert_contains(dump(at(plan, "rules.allow_write")), "sub/out\"");
    assert_contains(dump(at(plan, "rules.hidden")), "secret\"");
    assert_lacks(dump(at(plan, "rules.hidden")), "sub");
    assert_json(parse(sh("sbxctl plan --json --network full true")),
                "{'rules':{'network':'full'}}");
    assert_contains(sh("sbxctl plan --json --publish 8123 --publish 8124:8080 true"), "8124:8080");
}
END_TEST

TEST(classify_answers_with_its_exit_status)
{
    const struct run safe = sbxctl("classify", "-c", "ls -l | wc -l");
    assert_ok(safe);
    ck_assert(text_starts_with(safe.out, "safe: "));
    const struct run unsafe = sbxctl("classify", "--json", "--", "cat", "../outside/a");
    assert_exit(unsafe, 1);
    assert_json(parse(unsafe.out), "{'verdict':'unsafe'}");
    assert_ok(sbxctl("classify", "--workspace", "..", "cat", "../outside/a"));
}
END_TEST

TEST_LOOP(another_terminal_answers_an_approval, 2)
{
    const bool allow = _i == 0;
    assert_prints(sbxctl("approve"), "Nothing is waiting for approval.\n");
    struct process *job = spawn(.argv = ARGS(fx.sbxctl, "exec", "--approval", "unsafe", "-e",
                                             "LD_X=1", "-c", "touch ran # \033[2K\ntrue"));
    process_await(job, "answer with: sbxctl approve j");
    const char *listed = sh("sbxctl approve");
    assert_contains(listed, "touch ran # \\x1b[2K\\n\n           | true\n");
    assert_contains(listed, "sets       LD_X=1\n");
    assert_lacks(listed, "PATH=");
    assert_ok(allow ? sbxctl("approve", only_job()) : sbxctl("approve", "--deny", only_job()));
    assert_exit(process_finish(job), allow ? 0 : 125);
    ck_assert(exists("ran") == allow);
}
END_TEST

TEST(cache_prune_removes_a_workspace_cache)
{
    assert_ok(sbxctl("exec", "-c", "touch $XDG_CACHE_HOME/kept"));
    assert_prints(sbxctl("cache", "prune", "--older-than", "1d"), "Nothing to remove.\n");
    assert_prints(sbxctl("cache", "prune", "--workspace", "../outside"), "Nothing to remove.\n");
    assert_ok(sbxctl("exec", "-c", "test -e $XDG_CACHE_HOME/kept"));
    assert_prints(sbxctl("cache", "prune", "--workspace", "."),
                  fmt("cache removed %s\n", fx.workspace));
    assert_exit(sbxctl("exec", "-c", "test -e $XDG_CACHE_HOME/kept"), 1);
}
END_TEST

static const char *request(const char *command)
{
    return dump(js("{'jsonrpc':'2.0','id':1,'method':'exec','params':%s}",
                   dump(exec_params(WORKSPACE_WRITE, command, NULL))));
}

TEST(bridge_carries_either_framing_past_the_end_of_stdin)
{
    const char *text = request(fmt("seq 100000 # %s", repeat("x", 300 * KIB)));
    write_file("lines", fmt("%s\n", text));
    write_file("headers", fmt("Content-Length: %zu\r\n\r\n%s", strlen(text), text));
    const char *lines = sh("sbxctl bridge < lines");
    assert_contains(lines, "\"exit_code\":0");
    ck_assert_uint_gt(strlen(lines), 588895);
    const char *headers = sh("cat headers | sbxctl bridge");
    ck_assert(text_starts_with(headers, "Content-Length: "));
    assert_contains(headers, "\"exit_code\":0");
}
END_TEST

TEST(bridge_cancels_the_jobs_when_its_reader_goes)
{
    daemon_ensure();
    write_file("request", fmt("%s\n", request("sleep 602")));
    assert_contains(sh("sbxctl bridge < request | head -n 1"), "started");
    WAIT_FOR(daemon_counter("running") == 0);
    ck_assert_uint_eq(survivors("sleep 602"), 0);
}
END_TEST
