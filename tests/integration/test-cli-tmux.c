/* Interactive programs through sbxctl exec, from a shell in a real terminal emulator. What a test
 * waits for is computed, so that the echo of its own typing cannot pass for it. */
#include "tests/integration/tmux.h"

static void start_shell(void)
{
    daemon_ensure();
    tmux_start("PS1='outer> ' bash --norc --noprofile");
    tmux_await("outer>");
}

static void enter(const char *line, const char *wanted)
{
    tmux_type(line, "Enter");
    tmux_await(wanted);
}

TEST(bash_has_job_control_and_follows_the_window)
{
    start_shell();
    enter("sbxctl exec -e 'PS1=in$((1+1))> ' -- bash --norc", "in2>");
    enter("echo size $(stty size)", "size 30 100");
    tmux("resize-window", "-x", "90", "-y", "25");
    enter("until [ $(tput cols) = 90 ]; do sleep 0.05; done; echo size $(stty size)", "size 25 90");

    tmux_type("sleep 606", "Enter");
    WAIT_FOR(survivors("sleep 606") == 1);
    tmux_type("", "C-z");
    tmux_await("Stopped");
    enter("bg; jobs", "Running");
    enter("kill %1; wait; bash -c 'echo $((20+1))up; exec sleep 607'", "21up");
    tmux_type("", "C-c");
    WAIT_FOR(survivors("sleep 60") == 0);
    enter("echo status $?", "status 130");

    enter("printf '\\e[31m%s\\e[m\\n' r$((1+2))d", "r3d");
    assert_contains(tmux("capture-pane", "-p", "-e"), "\033[31mr3d");
    assert_lacks(tmux_await("r3d"), "no job control");
    tmux_type("clear; exit 5", "Enter");
    WAIT_FOR(survivors("sbxctl exec") == 0);
    enter("echo left $?", "left 5");
}
END_TEST

static bool on_alternate_screen(void)
{
    return strcmp(tmux("display-message", "-p", "#{alternate_on}"), "1\n") == 0;
}

TEST(vim_edits_a_file)
{
    write_file("notes", "first line\n");
    start_shell();
    enter("sbxctl exec vim -u NONE -i NONE -n notes; echo vim gave $?", "first line");
    ck_assert(on_alternate_screen());
    tmux_type("osecond é", "Escape");
    tmux_await("first line\nsecond é");
    enter(":wq", "vim gave 0");
    ck_assert_str_eq(read_file("notes"), "first line\nsecond é\n");
}
END_TEST

TEST(a_killed_program_leaves_the_screen_usable)
{
    write_file("notes", "first line\n");
    start_shell();
    enter("sbxctl exec vim -u NONE -i NONE -n notes; echo vim gave $?", "first line");
    ck_assert(on_alternate_screen());
    assert_ok(sbxctl("cancel", "-s", "KILL", text_at(daemon_call("jobs", NULL), "jobs.0.job")));
    tmux_await("vim gave 137");
    ck_assert(!on_alternate_screen());
}
END_TEST

TEST(a_python_repl_works)
{
    start_shell();
    enter("sbxctl exec python3 -q; echo python gave $?", ">>>");
    enter("6 * 7", "42");
    enter("import time; print('a' * 3); time.sleep(600)", "aaa");
    tmux_type("", "C-c");
    tmux_await("KeyboardInterrupt");
    enter("'b' * 3", "bbb");
    tmux_type("exit(4)", "Enter");
    tmux_await("python gave 4");
}
END_TEST

TEST(ctrl_c_ends_a_loop_of_commands)
{
    start_shell();
    enter("for n in 1 2; do sbxctl exec -T -c \"echo round$n; sleep 608\"; done", "round1");
    tmux_type("", "C-c");
    WAIT_FOR(survivors("sleep 608") == 0);
    tmux_type("echo status $?", "Enter");
    assert_lacks(tmux_await("status 130"), "round2");
}
END_TEST

static bool is_stopped(pid_t pid)
{
    return strchr(sh(fmt("ps -o state= -p %d", pid)), 'T') != NULL;
}

TEST(ctrl_z_stops_the_command_and_fg_resumes_it)
{
    start_shell();
    tmux_type("sbxctl exec -T sleep 609", "Enter");
    WAIT_FOR(survivors("sleep 609") == 1);
    const pid_t command = find_process("sleep 609");
    tmux_type("", "C-z");
    tmux_await("Stopped");
    WAIT_FOR(is_stopped(command));
    tmux_type("fg", "Enter");
    WAIT_FOR(!is_stopped(command));
}
END_TEST

TEST(a_background_command_gets_the_keyboard_only_after_fg)
{
    start_shell();
    enter("sbxctl exec -c 'echo $((2+2))up; read -r line; echo \"got $line\"' &", "4up");
    enter("jobs", "Running");
    tmux_type("fg", "Enter");
    enter("word", "got word");
}
END_TEST
