/* sbx-bash, and `sbxctl agent` with a script in the place of Claude Code. */
#include "tests/integration/harness.h"
#include "tests/integration/harness/terminal.h"

#include <stdlib.h>

#define SHELL "\"$CLAUDE_CODE_SHELL\" "
#define OTHER_SHELL "{\"env\":{\"CLAUDE_CODE_SHELL\":\"/bin/bash\"}}"

static void install_agent(const char *body)
{
    daemon_ensure();
    write_script("../agents/claude", body);
    setenv("PATH", fmt("%s/agents:%s", fx.root, getenv("PATH")), 1);
}

static struct run session(const char *body)
{
    install_agent(body);
    return sbxctl("agent", "claude");
}

/* Each prints "ok", and the sandbox's mode. */
static const char *const forms[] = {
    "sbx-bash -c 'echo ok $SBX_SANDBOX'",
    "sbx-bash -lc 'echo ok $SBX_SANDBOX'",
    "sbx-bash -c -l 'shopt -q login_shell && echo ok $SBX_SANDBOX'",
    "sbx-bash --norc -o errexit -c 'echo $1 $SBX_SANDBOX' name ok",
    "sbx-bash --norc -i -c 'echo ok $SBX_SANDBOX' 2>/dev/null",
    "echo 'echo $1 $SBX_SANDBOX' > script; sbx-bash script ok",
    "echo 'echo ok $SBX_SANDBOX' | sbx-bash",
    "echo 'echo $1 $SBX_SANDBOX' | sbx-bash -s ok",
    "(exec -a -sbx-bash sbx-bash -c 'shopt -q login_shell && echo ok $SBX_SANDBOX')",
    "ln -s $(command -v sbx-bash) ../bash; PATH=$PWD/..:$PATH bash -lc 'echo ok $SBX_SANDBOX'",
};

TEST(the_wrapper_takes_the_forms_of_bash)
{
    daemon_ensure();
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_prints(unconfined(forms[i]), "ok workspace_write\n");
    assert_exit(unconfined("sbx-bash -c 'exit 9'"), 9);
    assert_exit(unconfined("sbx-bash -c 'touch ../outside/a'"), 1);
    ck_assert(!exists("../outside/a"));
    sh("bash -c 'touch ../outside/a'");
}
END_TEST

TEST(the_wrapper_gives_a_terminal)
{
    static struct test_terminal terminal;
    test_terminal_open(&terminal);
    assert_ok(session(fmt(SHELL "-c 'test -t 0 -a -t 1 && echo typed $SBX_SANDBOX' <>%s >&0 2>&0",
                          terminal.name)));
    WAIT_FOR(test_terminal_shows(&terminal, "typed workspace_write"));
}
END_TEST

TEST(the_wrapper_runs_nothing_without_a_sandbox)
{
    assert_exit(unconfined("SBX_SOCKET=/dev/null/socket sbx-bash -c 'touch a'"), 125);
    assert_exit(session("rm \"${CLAUDE_CODE_SHELL%/*}/session.json\"; " SHELL "-c 'touch a'"), 125);
    ck_assert(!exists("a"));
}
END_TEST

TEST(only_harmless_variables_pass)
{
    install_agent("export ANTHROPIC_API_KEY=secret CLAUDE_CODE_MESSAGING_TOKEN=secret "
                  "CLAUDE_CODE_MESSAGING_SOCKET=secret GIT_EDITOR=true CLAUDECODE=1 TZ=agent "
                  "SHELL=$CLAUDE_CODE_SHELL; " SHELL "-c env");
    const struct run done = sbxctl("agent", "-e", "TZ=flag", "claude");
    assert_lacks(done.out, "secret");
    assert_lacks(done.out, "sbx-bash");
    assert_contains(done.out, "GIT_EDITOR=true\n");
    assert_contains(done.out, "CLAUDECODE=1\n");
    assert_contains(done.out, "TZ=flag\n");
}
END_TEST

TEST(a_session_shares_one_sandbox_and_leaves_nothing)
{
    const struct run done =
        session(SHELL "-c 'echo kept > $TMPDIR/a; sleep 4711 &'; " SHELL
                      "-c \"cat \\$TMPDIR/a; ls ${CLAUDE_CODE_SHELL%/*} 2>/dev/null\"; exit 3");
    assert_exit(done, 3);
    ck_assert_str_eq(done.out, "kept\n");
    assert_contains(done.err, "Not confined: ");
    WAIT_FOR(survivors("sleep 4711") == 0);
    ck_assert_str_eq(sh(fmt("ls -A %s/agents", fx.state)), "");
}
END_TEST

TEST(flags_hold_for_every_command_and_arguments_reach_the_agent)
{
    install_agent("shift 2; echo \"$@\"; " SHELL "-c 'touch a'; " SHELL "-c 'sleep 99'");
    const struct run done =
        sbxctl("agent", "-m", "read_only", "-t", "300ms", "claude", "-m", "--x");
    assert_exit(done, 124);
    ck_assert_str_eq(done.out, "-m --x\n");
    ck_assert(!exists("a"));
}
END_TEST

TEST_LOOP(a_lost_sandbox_is_replaced, 2)
{
    install_agent("echo ready; read -r; " SHELL "-c 'echo $SBX_SANDBOX'; " SHELL "-c 'echo next'");
    struct process *agent =
        spawn(.argv = ARGS(fx.sbxctl, "agent", "-m", "read_only", "claude"), .open_stdin = true);
    process_await(agent, "ready");
    if (_i == 0) {
        daemon_reload(fmt("{'version':1,'deny_read':['%s']}", fx.outside));
    } else {
        daemon_stop();
        daemon_start();
    }
    const struct run done = process_finish(agent);
    ck_assert_str_eq(done.out, "ready\nread_only\nnext\n");
    assert_contains(done.err, "has a new one");
    assert_lacks(strstr(done.err, "has a new one") + 1, "has a new one");
    ck_assert_int_eq(daemon_counter("sandboxes"), 0);
}
END_TEST

TEST(signals_and_stops_pass_through)
{
    install_agent("trap 'exit 7' TERM; kill -STOP $$; echo resumed; while sleep 0.02; do :; done");
    struct process *agent = spawn(.argv = ARGS(fx.sbxctl, "agent", "claude"));
    WAIT_FOR(strchr(sh(fmt("ps -o stat= -p %d", process_pid(agent))), 'T'));
    kill(process_pid(agent), SIGCONT);
    process_await(agent, "resumed");
    kill(process_pid(agent), SIGTERM);
    assert_exit(process_finish(agent), 7);
}
END_TEST

TEST(the_directory_is_reported_but_never_through_a_link)
{
    make_directory("sub");
    sh("ln -s target ../outside/claude-b-cwd");
    const struct run done = session(
        fmt("for f in a b; do " SHELL "-c \"true && eval 'cd sub; printf \\\"x\\\\0y\\\" | tr x z' "
            "< /dev/null && pwd -P >| %s/claude-$f-cwd\" | tr '\\0' -; done",
            fx.outside));
    assert_prints(done, "z-yz-y");
    ck_assert_str_eq(read_file("../outside/claude-a-cwd"), fmt("%s/sub", fx.workspace));
    ck_assert(!exists("../outside/target"));
}
END_TEST

/* `step COMMAND` runs one as Claude Code does, and goes where it is told. */
#define STEP                                                                                       \
    "f=$PWD/../outside/claude-a-cwd; step() { rm -f $f; " SHELL                                    \
    "-c \"true && eval '$1' && pwd -P >| $f\"; [ ! -f $f ] || cd \"$(cat $f)\"; }; "

TEST(claude_code_is_kept_out_of_repositories_that_commands_make)
{
    static const char *const places[][2] = {
        {"git init -q a; mkdir a/b; cd a/b", "ws/a/b"},
        {"git init -q --bare c; cd c/refs", "ws/c/refs"},
        {"mkdir d; cd d\"; step \"git init -q; exit 1", "ws/d"},
        {"cd ../granted", "granted"},
    };
    make_directory("../granted");
    make_directory("plain");
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        install_agent(fmt(STEP "step \"%s\"; pwd; step pwd; step \"cd $PWD/plain\"; pwd; "
                               "step 'cd ..'; step pwd",
                          places[i][0]));
        assert_prints(sbxctl("agent", "--allow-write", "../granted", "claude"),
                      fmt("%s\n%s/%s\n%s/plain\n%s\n", fx.workspace, fx.root, places[i][1],
                          fx.workspace, fx.workspace));
    }
}
END_TEST

TEST(only_the_agents_git_is_restricted)
{
    sh("git init -q; git config core.fsmonitor planted");
    setenv("GIT_CONFIG_PARAMETERS", "'user.name=mine'", 1);
    assert_prints(session("git config core.fsmonitor; git config safe.bareRepository; "
                          "git config user.name; " SHELL "-c 'git config core.fsmonitor'"),
                  "false\nexplicit\nmine\nplanted\n");
}
END_TEST

TEST(only_commands_search_writable_directories)
{
    install_agent("command -v planted; " SHELL "-c 'planted; echo $PATH'");
    write_script("bin/planted", "echo ran");
    const char *search = fmt("%s/bin:bin::%s", fx.workspace, getenv("PATH"));
    setenv("PATH", search, 1);
    assert_prints(sbxctl("agent", "claude"), fmt("ran\n%s\n", search));
    write_script("bin/claude", "touch started");
    const struct run done = sbxctl("agent", "claude");
    assert_exit(done, 125);
    assert_contains(done.err, "commands could replace");
    ck_assert(!exists("started"));
}
END_TEST

TEST(moved_logins_are_hidden_even_if_made_later)
{
    install_agent("cd ../outside; " SHELL "-c 'cat .credentials.json plain'; "
                  "echo token > auth.json; " SHELL "-c 'cat auth.json plain'; true");
    write_file("../outside/.credentials.json", "token\n");
    write_file("../outside/plain", "plain\n");
    assert_prints(sbxctl("agent", "claude"), "token\nplain\ntoken\nplain\n");
    unlink("../outside/auth.json");
    setenv("CLAUDE_CONFIG_DIR", fx.outside, 1);
    setenv("CODEX_HOME", "../outside", 1);
    assert_prints(sbxctl("agent", "claude"), "plain\nplain\n");
}
END_TEST

static const struct {
    const char *file, *text, *words, *reason;
} refusals[] = {
    {".claude/settings.json", OTHER_SHELL, "claude", "settings.json sets CLAUDE_CODE_SHELL"},
    {".claude/settings.local.json", "\xef\xbb\xbf" OTHER_SHELL "\r\n", "claude", "sets CLAUDE"},
    {".claude/settings.json", OTHER_SHELL ",", "claude", "not valid JSON"},
    {"../home/.claude/settings.json", OTHER_SHELL, "claude", "sets CLAUDE_CODE_SHELL"},
    {"../home/.claude.json", OTHER_SHELL, "claude", "sets CLAUDE_CODE_SHELL"},
    {"../home/.claude/remote-settings.json", "{\"sandbox\":{\"enabled\":true}}", "claude",
     "own sandbox"},
    {"given", OTHER_SHELL, "claude --settings=given", "--settings sets"},
    {NULL, NULL, "claude --settings '" OTHER_SHELL "'", "--settings sets"},
    {NULL, NULL, "claude --settings missing", "cannot read --settings"},
    {NULL, NULL, "claude --settings '{\"env\":1}'", "must be objects"},
    {NULL, NULL, "claude --bg", "leave it out"},
    {NULL, NULL, "claude attach 1", "leave it out"},
    {"../home/.claude/shell-snapshots/a", "", "--allow-write ~/.claude/shell-snapshots claude",
     "shell-snapshots"},
    {NULL, NULL, "-m danger_full_access claude", "confines nothing"},
    {NULL, NULL, "clod", "unknown agent"},
    {NULL, NULL, "", "name an agent"},
};

TEST(the_agent_does_not_start_if_it_could_pass_the_sandbox_by)
{
    install_agent("touch ../outside/started");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (refusals[i].file)
            write_file(refusals[i].file, refusals[i].text);
        const struct run done = unconfined(fmt("sbxctl agent %s", refusals[i].words));
        assert_exit(done, 125);
        assert_contains(done.err, refusals[i].reason);
        ck_assert(!exists("../outside/started"));
        if (refusals[i].file)
            unlink(refusals[i].file);
    }
    assert_ok(sbxctl("agent", "claude"));
    ck_assert(exists("../outside/started"));
}
END_TEST
