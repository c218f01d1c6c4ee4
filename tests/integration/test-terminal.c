/* Commands on a terminal: tty, resize and signal. */
#include "tests/integration/harness.h"

#define TTY "{'tty':{'rows':24,'cols':80}}"

TEST_LOOP(a_command_gets_a_controlling_terminal_of_its_size, SUPERVISIONS)
{
    const struct run ended =
        run_with(start_supervision(_i, ""),
                 "test -t 0 -a -t 1 -a -t 2 && stty size; echo err >&2; echo own >/dev/tty; "
                 "test -c $(tty) && exit 6",
                 "{'tty':{'rows':31,'cols':113}}");
    assert_exit(ended, 6);
    ck_assert_str_eq(ended.out, "31 113\r\nerr\r\nown\r\n");
    ck_assert_uint_eq(ended.err_length, 0);
}

TEST_EACH(without_tty_there_is_no_terminal, all_modes)
{
    assert_prints(run(all_modes[_i], "test -t 0 -o -t 1 -o -t 2 || (: </dev/tty) || echo none"),
                  "none\n");
}

TEST_LOOP(all_output_is_read_before_the_terminal_closes, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, ""), *bytes = noise(300 * KIB);
    write_bytes("noise", bytes, 300 * KIB);
    assert_bytes(run_with(mode, "stty raw; cat noise", TTY), bytes, 300 * KIB);
    for (int i = 0; i < 5; i++)
        assert_prints(run_with(mode, "trap '' HUP; sleep 600 & echo last", TTY), "last\r\n");
    ck_assert_uint_eq(survivors("sleep 600"), 0);
}

TEST_LOOP(a_resize_is_signalled, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "");
    struct client *client = client_open();
    const int id = client_exec_ready(
        client, mode, "trap 'stty size; exit' WINCH; echo ready; while :; do sleep 0.02; done",
        TTY);
    assert_json(client_act(client, "resize", id, "{'rows':50,'cols':132}"), "{'result':{}}");
    ck_assert_str_eq(client_finish(client, id).out, "ready\r\n50 132\r\n");
}

TEST(a_resize_before_the_start_is_kept)
{
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, "read; stty size", TTY);
    assert_json(client_act(client, "resize", id, "{'rows':9,'cols':40}"), "{'result':{}}");
    client_type(client, id, "\n");
    assert_contains(client_finish(client, id).out, "9 40\r\n");
}

/* Runs the command up to its `read` before the daemon hears that it has started. With `resize`,
 * the client resizes it when the supervisor already has its order. Returns what it prints. */
static const char *run_ahead_of_the_daemon(const char *before, const char *resize)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    client_exec(client, NULL, "exec sleep 600", fmt("{'sandbox':'%s'}", sandbox));
    const pid_t supervisor = supervisor_of("sleep 600");
    kill(supervisor, SIGSTOP);
    const int id = client_exec(client, NULL, fmt("%s; : >ahead; read -s; stty size", before),
                               fmt("{'sandbox':'%s','tty':{'rows':24,'cols':80}}", sandbox));
    /* An order follows its audit record, and records are finished in turn. */
    WAIT_FOR(strstr(read_file(fmt("%s/audit.jsonl", fx.state)), ">ahead"));
    assert_ok(run(READ_ONLY, "true"));
    if (resize)
        assert_json(client_act(client, "resize", id, resize), "{'result':{}}");
    kill(daemon_pid(), SIGSTOP);
    kill(supervisor, SIGCONT);
    WAIT_FOR(exists("ahead"));
    kill(daemon_pid(), SIGCONT);
    client_type(client, id, "\n");
    return client_finish(client, id).out;
}

TEST(a_size_that_the_command_sets_at_once_is_kept)
{
    assert_contains(run_ahead_of_the_daemon("stty rows 5", NULL), "5 80\r\n");
}

TEST(a_resize_during_the_start_is_kept)
{
    assert_contains(run_ahead_of_the_daemon("true", "{'rows':9,'cols':40}"), "9 40\r\n");
}

TEST(a_resize_needs_a_terminal)
{
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, "sleep 600", NULL);
    assert_error(client_act(client, "resize", id, "{'rows':1,'cols':1}"), "INVALID_PARAMS", "tty");
}

TEST(input_is_echoed_and_edited)
{
    struct client *client = client_open();
    const int id = client_exec_ready(client, READ_ONLY, "echo ready; read a; echo \"<$a>\"", TTY);
    client_type(client, id,
                "abé\x7f"
                "c\r");
    const struct run ended = client_finish(client, id);
    assert_contains(ended.out, "abé");
    assert_contains(ended.out, "<abc>");
}

static const char *const last_lines[] = {"whole\\n", "unfinished"};

TEST_EACH(close_is_end_of_file_on_a_terminal, last_lines)
{
    struct client *client = client_open();
    const int id = client_exec(client, WORKSPACE_WRITE, "cat >typed", TTY);
    const json_t *params = js("{'id':%d,'data':'%s','close':true}", id, last_lines[_i]);
    client_result(client, "write", params);
    assert_ok(client_finish(client, id));
    ck_assert_str_eq(read_file("typed"), text_at(params, "data"));
}

TEST(a_terminal_without_stdin_is_at_its_end)
{
    assert_ok(run_with(READ_ONLY, "cat", "{'tty':{'rows':24,'cols':80},'stdin':false}"));
}

TEST(a_long_paste_arrives_whole)
{
    const char *text = repeat("0123456789abcde\n", 8 * KIB);
    struct client *client = client_open();
    const int id = client_exec_ready(client, WORKSPACE_WRITE,
                                     "stty raw -echo; echo ready; head -c 131072 >typed", TTY);
    client_type(client, id, text);
    assert_ok(client_finish(client, id));
    ck_assert(strcmp(read_file("typed"), text) == 0);
}

TEST_LOOP(control_c_interrupts, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "");
    struct client *client = client_open();
    const int id = client_exec(client, mode, "exec sleep 600", TTY);
    WAIT_FOR(survivors("sleep 600") == 1);
    client_type(client, id, "\x03");
    assert_json(client_finish(client, id).result, "{'status':'signaled','signal_name':'SIGINT'}");
}

static int start_shell(struct client *client, const char *mode)
{
    const int id = client_exec(client, mode, "PS1='ready> ' HISTFILE= exec bash --norc -i", TTY);
    assert_lacks(client_await(client, id, "ready> "), "job control");
    return id;
}

TEST_LOOP(a_shell_has_job_control_and_signals_go_to_its_foreground, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "");
    struct client *client = client_open();
    const int id = start_shell(client, mode);
    client_type(client, id, "sleep 600\r");
    WAIT_FOR(survivors("sleep 600") == 1);
    client_type(client, id, "\x1a");
    client_await(client, id, "Stopped");

    client_type(client, id, "sleep 601; echo status=$?\r");
    WAIT_FOR(survivors("sleep 601") == 1);
    client_act(client, "signal", id, "{'signal':'KILL'}");
    client_await(client, id, "status=137");
    ck_assert_uint_eq(survivors("sleep 600"), 1);
}

TEST_LOOP(cancelling_a_shell_ends_its_jobs_in_other_groups, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "'kill_grace':100");
    struct client *client = client_open();
    const int id = start_shell(client, mode);
    client_type(client, id, "sleep 600 & sleep 600\r");
    WAIT_FOR(survivors("sleep 600") == 2);
    client_act(client, "cancel", id, NULL);
    assert_json(client_finish(client, id).result, "{'status':'cancelled'}");
    WAIT_FOR(survivors("sleep 600") == 0);
}

TEST(a_terminal_works_in_an_open_sandbox_and_without_streaming)
{
    struct client *client = client_open();
    const char *extra = fmt("{'sandbox':'%s','tty':{'rows':5,'cols':7},'stream':false}",
                            client_sandbox(client, READ_ONLY, NULL));
    for (int i = 0; i < 2; i++)
        assert_prints(client_finish(client, client_exec(client, NULL, "stty size", extra)),
                      "5 7\r\n");
}
