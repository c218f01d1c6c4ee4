/* sbxctl exec on a pseudo-terminal whose settings and unread input the test can see. */
#include "tests/integration/harness.h"
#include "tests/integration/harness/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

static struct test_terminal terminal;
static struct termios original;

static struct termios settings(void)
{
    struct termios now = {0};
    ck_assert_int_eq(tcgetattr(terminal.slave, &now), 0);
    return now;
}

static void open_terminal(void)
{
    daemon_ensure();
    test_terminal_open(&terminal);
    original = settings();
}

static void attach(void)
{
    ioctl(terminal.slave, TIOCSCTTY, 0);
    for (int fd = 0; fd < 3; fd++)
        dup2(terminal.slave, fd);
}

/* Runs a script with the terminal as its streams, and as its controlling terminal. */
static struct process *start(const char *script)
{
    if (!terminal.name)
        open_terminal();
    return spawn(.argv = ARGS("bash", "-c", fmt("ulimit -c 0; %s", script)), .hook = attach);
}

static void type(const char *text)
{
    ck_assert(fd_write_all(terminal.master, text, strlen(text)));
}

static void await(const char *part)
{
    for (const int64_t deadline = now_ms() + PATIENCE_MS; !test_terminal_shows(&terminal, part);
         pause_ms(5))
        REQUIRE(now_ms() < deadline, "no \"%s\" in: %.3000s", part, terminal.shown);
}

static bool is_raw(void)
{
    return !(settings().c_lflag & ICANON);
}

static bool is_as_it_was(void)
{
    const struct termios now = settings();
    return now.c_iflag == original.c_iflag && now.c_oflag == original.c_oflag &&
           now.c_lflag == original.c_lflag;
}

TEST_EACH(the_command_gets_a_terminal_of_its_own, all_modes)
{
    open_terminal();
    ioctl(terminal.master, TIOCSWINSZ, &(struct winsize){.ws_row = 33, .ws_col = 77});
    struct process *job =
        start(fmt("exec sbxctl exec -m %s -c 'test -t 0 -a -t 1 -a -t 2 && "
                  "stty size > /dev/tty && stty rows 5 && echo size $(stty size)'",
                  all_modes[_i]));
    await("33 77\r\nsize 5 77\r\n");
    assert_ok(process_finish(job));
    struct winsize real = {0};
    ioctl(terminal.master, TIOCGWINSZ, &real);
    ck_assert_int_eq(real.ws_row, 33);
}
END_TEST

TEST(a_redirected_stream_means_no_terminal)
{
    assert_ok(process_finish(start("sbxctl exec -c 'test -t 0 -o -t 2 || echo plain' > out\n"
                                   "sbxctl exec -c 'echo apart >&2' 2> err\n"
                                   "sbxctl exec -T -c 'test ! -t 1'")));
    ck_assert_str_eq(read_file("out"), "plain\n");
    ck_assert_str_eq(read_file("err"), "apart\n");
    assert_prints(sbxctl("exec", "--tty", "stty", "size"), "24 80\r\n");
}
END_TEST

static const char *const ways[] = {"", "-T"};

#ifdef __linux__
/* The subshell leaves a zombie for a while, which cannot be inspected and reads nothing. */
TEST_EACH(typing_ahead_is_left_for_the_shell, ways)
{
    struct process *job = start(fmt("sbxctl exec %s -c '(sleep 0.01 & exec sleep 0.1); echo up; "
                                    "until [ -e go ]; do sleep 0.02; "
                                    "done'; read -r line; echo \"shell got $line\"",
                                    ways[_i]));
    await("up\r\n");
    type("ahead\n");
    await("ahead\r\n");
    ck_assert(is_as_it_was());
    write_file("go", "");
    await("shell got ahead");
    assert_ok(process_finish(job));
}
END_TEST

TEST(typing_is_not_echoed_over_a_full_screen_and_is_still_left_for_the_shell)
{
    struct process *job =
        start("sbxctl exec -c 'printf \"\\e[?1049hup\"; until [ -e go ]; do sleep 0.02; "
              "done'; read -r line; echo \"shell got ${line^^}\"");
    await("up");
    type("ahead\n");
    write_file("go", "");
    await("shell got AHEAD");
    assert_lacks(terminal.shown, "ahead");
    assert_ok(process_finish(job));
    ck_assert(is_as_it_was());
}
END_TEST
#endif

TEST_EACH(a_command_that_reads_gets_what_was_typed, ways)
{
    open_terminal();
    type("early\n");
    struct process *job = start(fmt("exec sbxctl exec %s tr a-z A-Z", ways[_i]));
    type("late\n");
    WAIT_FOR(_i == 1 || is_raw());
    type("\004");
    await("LATE");
    await("EARLY");
    assert_ok(process_finish(job));
}
END_TEST

TEST(a_program_that_draws_has_its_line_feeds_kept)
{
    struct process *job = start("exec sbxctl exec -c \"stty -opost; printf 'a\\nb'\"");
    await("a\nb");
    assert_ok(process_finish(job));
    ck_assert(is_as_it_was());
}
END_TEST

enum { BY_EXIT = -1, BY_CANCEL = -2, BY_DAEMON_DEATH = -3 };
static const int ways_out[] = {BY_EXIT, BY_CANCEL, BY_DAEMON_DEATH, SIGINT, SIGTERM,
                               SIGHUP,  SIGQUIT,   SIGALRM,         SIGABRT};

TEST_EACH(the_terminal_is_restored_on_every_way_out, ways_out)
{
    struct process *job = start("exec sbxctl exec head -n 1");
    WAIT_FOR(is_raw());
    if (ways_out[_i] == BY_EXIT)
        type("\r");
    else if (ways_out[_i] == BY_CANCEL)
        assert_ok(sbxctl("cancel", text_at(daemon_call("jobs", NULL), "jobs.0.job")));
    else if (ways_out[_i] == BY_DAEMON_DEATH)
        daemon_end(SIGKILL);
    else
        kill(process_pid(job), ways_out[_i]);
    process_finish(job);
    ck_assert(is_as_it_was());
    WAIT_FOR(survivors("head") == 0);
}
END_TEST

TEST(a_hang_up_ends_the_command)
{
    struct process *job = start("exec sbxctl exec -c 'read -r; sleep 610'");
    WAIT_FOR(is_raw());
    close(terminal.master);
    assert_exit(process_finish(job), 129);
    WAIT_FOR(daemon_counter("running") == 0);
}
END_TEST

#define GATED "sbxctl exec --approval unsafe -c $'echo >> ran # \\e[2K\\r'"

static const struct {
    const char *typed;
    int status;
} replies[] = {{"o\n", 0}, {"what\nYes\n", 0}, {"n\n", 125}, {"\n", 125}, {"\004", 125}};

TEST_EACH(the_prompt_takes_an_answer, replies)
{
    open_terminal();
    type("y\n");
    await("y\r\n");
    struct process *job = start("exec " GATED);
    await("[N]o: ");
    assert_contains(terminal.shown, "echo >> ran # \\x1b[2K\\r\r\n");
    assert_lacks(terminal.shown, "\033");
    type(replies[_i].typed);
    assert_exit(process_finish(job), replies[_i].status);
    ck_assert(exists("ran") == (replies[_i].status == 0));
}
END_TEST

TEST(always_is_not_asked_again)
{
    struct process *job = start(GATED " && " GATED);
    await("[a]lways for this command here with ANY input, [N]o: ");
    type("a\n");
    assert_ok(process_finish(job));
    ck_assert_str_eq(read_file("ran"), "\n\n");
}
END_TEST

TEST(piped_input_is_for_the_command_and_never_an_answer)
{
    struct process *job = start("echo y | sbxctl exec --approval unsafe -c 'cat > ran'");
    await("[N]o: ");
    ck_assert(!exists("ran"));
    type("o\n");
    assert_ok(process_finish(job));
    ck_assert_str_eq(read_file("ran"), "y\n");
}
END_TEST

TEST_LOOP(the_prompt_gives_way_to_another_terminal_and_to_ctrl_c, 2)
{
    struct process *job = start("exec " GATED);
    await("[N]o: ");
    if (_i == 0)
        assert_ok(sbxctl("approve", text_at(daemon_call("approvals", NULL), "approvals.0.job")));
    else
        type("\003");
    ck_assert_int_eq(process_finish(job).signal, _i == 0 ? 0 : SIGINT);
    ck_assert(exists("ran") == (_i == 0));
    assert_json(daemon_call("approvals", NULL), "{'approvals':[]}");
}
END_TEST
