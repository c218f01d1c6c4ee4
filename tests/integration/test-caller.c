/* A command inherits from its caller, and nothing from whoever started the daemon. */
#include "tests/integration/harness.h"

#include <sys/resource.h>
#include <sys/stat.h>

#define SHOW "umask; ulimit -Sf; ulimit -Sn; ulimit -Ss"

static void be_unusual(void)
{
    umask(0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 * MIB, RLIM_INFINITY});
    setrlimit(RLIMIT_STACK, &(struct rlimit){4 * MIB, 32 * MIB});
}

static void be_humble(void)
{
    setpriority(PRIO_PROCESS, 0, 19);
    setrlimit(RLIMIT_CPU, &(struct rlimit){9000, 9000});
}

TEST_EACH(a_request_that_says_nothing_gets_the_defaults, all_modes)
{
    daemon_start(.hook = be_unusual);
    const struct run shown = run(all_modes[_i], SHOW);
    assert_prints(shown, "0022\nunlimited\n1024\n8192\n");
    assert_json(shown.result, "{'warnings':[]}");
}

TEST_EACH(sbxctl_sends_its_own, all_modes)
{
    daemon_start(.hook = be_unusual);
    assert_prints(unconfined(fmt("umask 027; ulimit -Sf 100; ulimit -n 300; ulimit -s 6000; "
                                 "nice -n 39 sbxctl exec --mode %s -c '" SHOW "; ulimit -Hn; nice'",
                                 all_modes[_i])),
                  "0027\n100\n300\n6000\n300\n19\n");
}

TEST(a_file_gets_the_callers_mode)
{
    daemon_start(.hook = be_unusual);
    assert_prints(unconfined("umask 022; sbxctl exec -- touch b; ls -l b | cut -c-10"),
                  "-rw-r--r--\n");
}

TEST(an_open_sandbox_has_its_openers_until_a_command_gives_its_own)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, "{'process':{'umask':63}}");
    assert_prints(client_run_in(client, sandbox, "umask"), "0077\n");
    assert_prints(run_with(NULL, "umask", fmt("{'sandbox':'%s','process':{'umask':2}}", sandbox)),
                  "0002\n");
}

TEST(the_policys_limits_still_hold)
{
    assert_prints(run_with(READ_ONLY, "ulimit -Sf; ulimit -Hf",
                           "{'limits':{'file_size':'1M'},"
                           "'process':{'rlimits':{'fsize':[null,null]}}}"),
                  "1024\n1024\n");
}

TEST(what_cannot_be_reached_is_said)
{
    daemon_start(.hook = be_humble);
    const struct run cut = run_with(READ_ONLY, "nice; ulimit -Ht",
                                    "{'process':{'nice':3,'rlimits':{'cpu':[null,null]}}}");
    assert_prints(cut, "19\n9000\n");
    assert_json(at(cut.result, "warnings"), "[{'code':'process'},{'code':'process'}]");
    assert_contains(text_at(cut.result, "warnings.0.message"), "niceness 19 instead of 3");
    assert_contains(text_at(cut.result, "warnings.1.message"), "`cpu` is 9000");
}

static const char *const mistakes[][2] = {
    {"{'umask':512}", "process.umask"},
    {"{'nice':-21}", "process.nice"},
    {"{'rlimits':{'files':[1,1]}}", "files"},
    {"{'rlimits':{'core':1}}", "process.rlimits.core"},
    {"{'rlimits':{'core':[null,1]}}", "soft limit above"},
};

TEST_EACH(a_bad_value_is_named, mistakes)
{
    assert_refused(run_with(READ_ONLY, "true", fmt("{'process':%s}", mistakes[_i][0])),
                   "INVALID_PARAMS", mistakes[_i][1]);
}

TEST(an_autostarted_daemon_keeps_nothing_of_its_first_caller)
{
    sh("umask 000; ulimit -Sf 1; sbxctl exec -- true");
    assert_prints(unconfined("for i in 1 2 3 4 5 6; do sbxctl exec -c 'umask; ulimit -f'; done "
                             "2>&1 | sort -u"),
                  "0022\nunlimited\n");
    WAIT_FOR(strlen(read_file(fmt("%s/audit.jsonl", fx.state))) > 2 * KIB);
}

TEST_AS_USER(no_daemon_is_started_under_a_small_hard_limit)
{
    const struct run refused = unconfined("ulimit -f 1; sbxctl exec -- true");
    assert_exit(refused, 125);
    assert_contains(refused.err, "hard limit of 1024 bytes");
    assert_prints(unconfined("sbxctl exec -- true; ulimit -f 1; sbxctl exec -c 'ulimit -Hf'"),
                  "1\n");
}

TEST(toolchain_variables_pass_unless_they_hold_a_credential)
{
    const char *show = "sbxctl exec -c 'echo $CC,$LD_LIBRARY_PATH,$GOPRIVATE,$PIP_INDEX_URL,"
                       "$UV_INDEX_URL,$JAVA_OPTS'";
    assert_prints(unconfined(fmt("CC=clang LD_LIBRARY_PATH=/opt/lib GOPRIVATE=a.test "
                                 "PIP_INDEX_URL=https://me:pw@a.test UV_INDEX_URL=https://a.test "
                                 "JAVA_OPTS=-Da.password=b %s",
                                 show)),
                  "clang,/opt/lib,a.test,,https://a.test,\n");
    assert_prints(unconfined(show), ",,,,,\n");
}

static const char *const verdicts[][2] = {
    {"CC=./cc", "safe"},
    {"LD_LIBRARY_PATH=/opt/lib", "safe"},
    {"NODE_OPTIONS=--max-old-space-size=99", "safe"},
    {"LD_LIBRARY_PATH=/opt/lib:", "unsafe"},
    {"LD_LIBRARY_PATH=$PWD/lib", "unsafe"},
    {"LD_LIBRARY_PATH='/opt/lib;lib'", "unsafe"},
    {"PYTHONPATH=src", "unsafe"},
    {"NODE_OPTIONS='--max-a -r ./b'", "unsafe"},
};

TEST_EACH(a_variable_that_loads_from_the_workspace_makes_a_command_unsafe, verdicts)
{
    daemon_ensure();
    const struct run judged = unconfined(fmt("%s sbxctl classify --json -- ls", verdicts[_i][0]));
    assert_json(parse(judged.out), "{'verdict':'%s'}", verdicts[_i][1]);
}

TEST(a_workspace_that_cannot_be_written_runs_commands)
{
    sh("chmod 555 .");
    assert_prints(sbxctl("exec", "--", "pwd"), fmt("%s\n", fx.workspace));
}

#ifdef __linux__
TEST(goflags_go_after_the_sandboxs_own)
{
    assert_prints(run_with(WORKSPACE_WRITE, "echo $GOFLAGS", "{'env':{'GOFLAGS':'-mod=mod'}}"),
                  "-buildvcs=false -mod=mod\n");
}

TEST(the_loaders_variables_reach_only_the_command)
{
    struct process *client =
        spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", "echo ready; exec sleep 871"),
              .env = ARGS("LD_LIBRARY_PATH=/opt/lib"));
    process_await(client, "ready");
    const pid_t init = supervisor_of("sleep 871");
    const char *count = "tr '\\0' '\\n' </proc/$p/environ | grep -c ^LD_LIBRARY_PATH";
    /* The command, then bubblewrap, whose environment sbx-init has, and the daemon. */
    assert_prints(unconfined(fmt("p=%d; %s; p=%d; for i in 1 2; do p=$(awk '/^PPid/ {print $2}' "
                                 "/proc/$p/status); %s; done; true",
                                 find_process("sleep 871"), count, init, count)),
                  "1\n0\n0\n");
}
#endif
