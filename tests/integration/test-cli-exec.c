/* sbxctl exec away from a terminal: it must pass for the command itself. */
#include "tests/integration/harness.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

/* Output comes through the command's own pipes, or in an open sandbox as frames. */
enum { ROUTES = 2 };

static const char *exec_by(int route)
{
    daemon_ensure();
    return route == 0 ? "sbxctl exec" : sh("printf 'sbxctl exec --in %s' $(sbxctl open)");
}

static struct process *start(const char *script)
{
    daemon_ensure();
    struct process *job = spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", script), .open_stdin = true);
    process_await(job, "up\n");
    return job;
}

/* Unlike process_finish, this leaves stdin open, so that only the signal can have ended it. */
static struct run end_with(struct process *job, int signal)
{
    kill(process_pid(job), signal);
    WAIT_FOR(!process_running(job));
    return process_finish(job);
}

TEST(it_builds_a_project)
{
    write_file("a.c", "#include <stdio.h>\nint main(void) { return puts(\"built\") < 0; }\n");
    write_file("Makefile", "all: a\n\t@./a\n");
    assert_prints(sbxctl("exec", "--", "make", "-s"), "built\n");
}
END_TEST

TEST_EACH(streams_and_exit_codes_come_back, all_modes)
{
    const struct run ended =
        sbxctl("exec", "-m", all_modes[_i], "-c", "echo out; echo err >&2; exit 3");
    assert_exit(ended, 3);
    ck_assert_str_eq(ended.out, "out\n");
    ck_assert_str_eq(ended.err, "err\n");
}
END_TEST

TEST(other_endings_have_the_contracts_statuses)
{
    const struct run killed = sbxctl("exec", "-c", "kill -KILL $$");
    assert_exit(killed, 137);
    assert_contains(killed.err, "killed by SIGKILL");
    const struct run late = sbxctl("exec", "-t", "50ms", "sleep", "600");
    assert_exit(late, 124);
    assert_contains(late.err, "timed out");
    ck_assert_str_eq(sbxctl("exec", "-qt50ms", "sleep", "600").err, "");
    assert_exit(sbxctl("exec", "no-such-program"), 127);
    const struct run refused = sbxctl("exec", "-C", "missing", "true");
    assert_exit(refused, 125);
    assert_contains(refused.err, "missing");
}
END_TEST

TEST(words_after_the_program_are_its_own)
{
    assert_prints(sbxctl("exec", "printf", "[%s]", "--json", "-c", "", "a b", "$HOME", "--", "é"),
                  "[--json][-c][][a b][$HOME][--][é]");
}
END_TEST

TEST(the_default_is_a_writable_current_directory)
{
    assert_ok(sbxctl("exec", "touch", "a"));
    assert_exit(sbxctl("exec", "-m", READ_ONLY, "touch", "b"), 1);
    assert_exit(sbxctl("exec", "touch", "../outside/c"), 1);
    assert_ok(sbxctl("exec", "--allow-write", "../outside", "touch", "../outside/c"));
    assert_prints(sbxctl("exec", "-C", "../outside", "pwd"), fmt("%s\n", fx.outside));
}
END_TEST

TEST(the_callers_allowlisted_variables_are_passed_on)
{
    daemon_ensure();
    write_script("bin/only-here", "echo found");
    assert_prints(unconfined("PATH=$PWD/bin:$PATH sbxctl exec only-here"), "found\n");
    assert_prints(
        unconfined("TZ=Asia/Tokyo LC_TIME=C TOKEN=t MINE=m sbxctl exec -e MINE -e 'A=b=c' "
                   "--unset LANG -c 'echo $TZ $LC_TIME ${TOKEN--} $MINE $A ${LANG--}'"),
        "Asia/Tokyo C - m b=c -\n");
}
END_TEST

TEST_LOOP(bytes_are_exact_both_ways, ROUTES)
{
    const char *exec = exec_by(_i);
    write_bytes("data", noise(2 * MIB), 2 * MIB);
    sh(fmt("set -eo pipefail; cat data | %s cat | cmp - data\n"
           "%s cat < data > copy; cmp copy data\n"
           "%s -c 'cat data >&2' 2>&1 | cmp - data\n"
           "%s cat data >> copy; cat data data | cmp - copy\n"
           "%s cat data > /dev/null",
           exec, exec, exec, exec, exec));
}
END_TEST

TEST_LOOP(merged_outputs_keep_their_order, ROUTES)
{
    const char *script = "for n in $(seq 100); do echo $n >&$((n % 2 + 1)); done";
    assert_prints(unconfined(fmt("%s -c '%s' 2>&1", exec_by(_i), script)), sh("seq 100"));
}
END_TEST

TEST(output_and_input_are_live)
{
    struct process *job = start("echo up; read -r line; printf \"got $line\" >&2; read -r");
    process_write(job, "ping\n");
    process_await(job, "got ping");
    assert_exit(process_finish(job), 1);
}
END_TEST

TEST(stdin_can_be_left_alone)
{
    daemon_ensure();
    assert_prints(
        unconfined("seq 3 | while read -r n; do sbxctl exec -n -c \"cat; echo $n\"; done"),
        "1\n2\n3\n");
    assert_prints(unconfined("sbxctl exec -c 'cat; echo a' <&-; sbxctl exec echo b >&-"), "a\n");
    assert_prints(unconfined("yes | sbxctl exec head -n 1"), "y\n");
}
END_TEST

TEST(stdin_is_read_no_faster_than_the_command_takes_it)
{
    daemon_ensure();
    sh("head -c 30000000 /dev/zero > data");
    const char *left = sh("{ sbxctl exec -t 300ms sleep 600; wc -c; } < data");
    ck_assert_int_gt(strtol(left, NULL, 10), 28000000);
}
END_TEST

TEST_LOOP(a_reader_that_leaves_ends_it, ROUTES)
{
    const char *exec = exec_by(_i);
    const struct run ended =
        unconfined(fmt("%s -c 'trap \"\" PIPE; while :; do echo y; done 2>/dev/null' | head -n 1; "
                       "echo ${PIPESTATUS[0]}",
                       exec));
    assert_prints(ended, "y\n141\n");
    ck_assert_str_eq(ended.err, "");
    ck_assert_int_eq(daemon_counter("running"), 0);
}
END_TEST

#ifdef __linux__
TEST_LOOP(output_that_cannot_be_written_is_a_failure, ROUTES)
{
    const struct run ended = unconfined(fmt("%s echo lost > /dev/full", exec_by(_i)));
    assert_exit(ended, 125);
    assert_contains(ended.err, "cannot write to stdout: No space left");
}
END_TEST
#endif

#ifdef __linux__
static int broken_input[2];

static void use_broken_input(void)
{
    dup2(broken_input[0], STDIN_FILENO);
}

/* A socket that is closed with data unread gives its peer ECONNRESET. */
TEST_LOOP(input_that_fails_does_not_pass_for_complete, ROUTES)
{
    const char *line = fmt("%s -c 'cat && touch complete'", exec_by(_i));
    ck_assert(fd_socketpair(broken_input) && fd_write_all(broken_input[0], "x", 1));
    close(broken_input[1]);
    const struct run ended =
        process_finish(spawn(.argv = ARGS("bash", "-c", line), .hook = use_broken_input));
    assert_exit(ended, 125);
    assert_contains(ended.err, "cannot read stdin");
    ck_assert(!exists("complete"));
}
END_TEST
#endif

static int output_ends[2];

static void use_output_ends(void)
{
    dup2(output_ends[1], STDOUT_FILENO);
}

static int bytes_waiting(void)
{
    int count = 0;
    ck_assert_int_eq(ioctl(output_ends[0], FIONREAD, &count), 0);
    return count;
}

TEST_LOOP(a_stalled_reader_does_not_stop_a_cancel, 2 * ROUTES)
{
    ck_assert(_i / ROUTES == 0 ? fd_pipe(output_ends) : fd_socketpair(output_ends));
    const char *line = fmt("exec %s yes", exec_by(_i % ROUTES));
    struct process *job = spawn(.argv = ARGS("bash", "-c", line), .hook = use_output_ends);
    WAIT_FOR(bytes_waiting() >= 4096);
    assert_exit(end_with(job, SIGTERM), 143);
    WAIT_FOR(survivors("yes") == 0);
}
END_TEST

TEST(many_small_writes_fit_in_an_unread_pipe)
{
    daemon_ensure();
    ck_assert(fd_pipe(output_ends));
    struct process *job =
        spawn(.argv = ARGS(fx.sbxctl, "exec", "cat"), .open_stdin = true, .hook = use_output_ends);
    for (int count = 1; count <= 40; count++) {
        process_write(job, "x");
        WAIT_FOR(bytes_waiting() == count);
    }
    assert_ok(process_finish(job));
}
END_TEST

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};

TEST_EACH(a_signal_cancels_and_the_trap_is_heard, endings)
{
    const struct run ended =
        end_with(start("trap 'echo bye; exit 0' TERM; sleep 603 & echo up; wait"), endings[_i]);
    assert_exit(ended, 128 + endings[_i]);
    ck_assert_str_eq(ended.out, "up\nbye\n");
    ck_assert_uint_eq(survivors("sleep 603"), 0);
}
END_TEST

TEST(a_second_interrupt_does_not_wait_for_the_grace_period)
{
    daemon_start(.policy = "{'version':1,'daemon':{'kill_grace':'10m'}}");
    struct process *job = start("trap '' TERM; echo up; sleep 604");
    WAIT_FOR(kill(process_pid(job), SIGINT) != 0 || !process_running(job));
    assert_exit(process_finish(job), 130);
    WAIT_FOR(survivors("sleep 604") == 0);
}
END_TEST

TEST(killing_sbxctl_ends_the_command)
{
    end_with(start("echo up; sleep 605"), SIGKILL);
    WAIT_FOR(daemon_counter("running") == 0);
    ck_assert_uint_eq(survivors("sleep 605"), 0);
}
END_TEST

TEST(user_signals_are_passed_on_and_ignored_ones_stay_ignored)
{
    daemon_ensure();
    struct process *job = spawn(.argv = ARGS("nohup", fx.sbxctl, "exec", "-c",
                                             "trap 'exit 9' USR1; sleep 600 & echo up; wait"));
    process_await(job, "up");
    kill(process_pid(job), SIGHUP);
    assert_exit(end_with(job, SIGUSR1), 9);
}
END_TEST

TEST(json_is_one_object_with_the_output_in_it)
{
    daemon_ensure();
    const struct run ended =
        unconfined("echo in | sbxctl exec --json -c 'cat; echo e >&2; exit 4'");
    assert_exit(ended, 4);
    ck_assert_str_eq(ended.err, "");
    assert_json(parse(ended.out), "{'status':'exited','exit_code':4,'stdout':%s,'stderr':%s}",
                quoted("in\n"), quoted("e\n"));
    assert_json(parse(sh("sbxctl exec --json --max-output 1K -c 'printf %03000d 0'")),
                "{'stdout_truncated':1976}");
    const struct run refused = sbxctl("exec", "--json", "--profile", "nonesuch", "true");
    assert_exit(refused, 125);
    assert_contains(text_at(parse(refused.out), "error.message"), "nonesuch");
}
END_TEST

TEST(a_limit_applies)
{
    const char *script = "head -c 100000 /dev/zero > big";
    ck_assert_int_ne(sbxctl("exec", "--file-size", "4K", "-c", script).exit_code, 0);
    assert_ok(sbxctl("exec", "-c", script));
}
END_TEST

#ifdef __linux__
/* The words that the hint says to add. */
static const char *remedy(struct run denied)
{
    static const char lead[] = "sbxctl: to allow it, add: ";
    assert_contains(denied.err, lead);
    const char *flags = strstr(denied.err, lead) + strlen(lead);
    return fmt("%.*s", (int)strcspn(flags, "\n"), flags);
}

TEST_LOOP(the_hint_for_a_refused_write_works_as_given, 2)
{
    daemon_ensure();
    make_directory("node_modules");
    const char *from = _i == 0 ? "sbxctl exec" : "cd ../outside; sbxctl exec -C ../ws";
    const struct run denied = unconfined(fmt("%s --explain touch node_modules/a", from));
    assert_exit(denied, 1);
    assert_contains(denied.err, fmt("sbxctl: denied: write %s/node_modules/a", fx.workspace));
    ck_assert_str_eq(denied.out, "");
    assert_ok(unconfined(fmt("%s %s touch node_modules/a", from, remedy(denied))));
}
END_TEST

TEST(a_refused_socket_is_mentioned_only_when_the_command_fails)
{
    listen_unix("db.sock");
    const char *dial = "socat -u /dev/null UNIX-CONNECT:db.sock 2>/dev/null";
    assert_ok(unconfined(dial));
    const struct run denied = sbxctl("exec", "-c", dial);
    assert_contains(denied.err, fmt("denied: socket %s/db.sock", fx.workspace));
    assert_contains(denied.err, "add to the policy file: {\"sockets\":[");
    ck_assert_str_eq(sbxctl("exec", "-c", fmt("%s; true", dial)).err, "");
    ck_assert_str_eq(sbxctl("exec", "-q", "-c", dial).err, "");
}
END_TEST

TEST(a_protected_path_that_appears_is_reported)
{
    const struct run ended = sbxctl("exec", "touch", ".mcp.json");
    assert_prints(ended, "");
    assert_contains(ended.err, fmt("a protected path changed: %s/.mcp.json", fx.workspace));
}
END_TEST
#endif

TEST(a_signal_that_comes_before_the_start_is_passed_on)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    const int first = client_exec_ready(client, READ_ONLY, "echo ready; sleep 600", NULL);
    struct process *queued = spawn(.argv = ARGS(fx.sbxctl, "exec", "sleep", "600"));
    WAIT_FOR(daemon_counter("queued") == 1);
    kill(process_pid(queued), SIGUSR1);
    client_act(client, "cancel", first, NULL);
    assert_exit(process_finish(queued), 128 + SIGUSR1);
}
END_TEST

TEST(warnings_reach_stderr)
{
    make_directory(fmt("%s/audit.jsonl", fx.state));
    const struct run ended = sbxctl("exec", "echo", "hi");
    assert_prints(ended, "hi\n");
    assert_contains(ended.err, "sbxctl: warning: ");
    assert_contains(ended.err, "audit");
}
END_TEST

TEST(a_deep_workspace_is_warned_of_once_and_marked_in_every_result)
{
    sh("mkdir -p 1/2/3/4/5/6/7 ../outside/1/2/3/4/5/6/7");
    assert_contains(sbxctl("exec", "true").err, "6 directories down");
    ck_assert_str_eq(sbxctl("exec", "-m", READ_ONLY, "true").err, "");
    assert_json(run(READ_ONLY, "true").result,
                "{'warnings':[{'code':'scan_depth','repeated':true}]}");
    assert_contains(sbxctl("exec", "--cwd", fx.outside, "true").err, "6 directories down");
}
END_TEST
