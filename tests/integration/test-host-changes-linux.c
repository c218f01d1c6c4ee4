/* The host changes protected paths while a sandbox starts or runs. */
#include "tests/integration/boundary/checks.h"

#include <stdio.h>

#define AWAIT_MASK "until ! grep -rqs " SECRET " %s; do sleep 0.01; done; "

static void replace(const char *path, const char *text)
{
    write_file("../outside/staged", text);
    ck_assert_int_eq(rename("../outside/staged", path), 0);
}

static const struct {
    const char *path, *replacement;
} masked[] = {
    {".env", "mv ../outside/staged .env"},
    {".env", "rm .env; cp ../outside/staged .env"},
    {".env", "mv .env ../outside/old; mv ../outside/staged .env"},
    {"a/b/.env", "mv ../outside/staged a/b/.env"},
    {"a/b/.env", "mv a old; mkdir -p a/b; mv ../outside/staged a/b/.env"},
    {"a/b/.env", "rm -r a; sleep 0.05; mkdir -p a/b; mv ../outside/staged a/b/.env"},
    {"../home/.netrc", "mv ../outside/staged ~/.netrc"},
    {"../home/.aws/credentials",
     "rm -r ~/.aws; mkdir ~/.aws; mv ../outside/staged ~/.aws/credentials"},
};

TEST_LOOP(a_mask_is_restored_each_time_the_host_replaces_its_file, 2 * COUNT_OF(masked))
{
    const char *path = masked[_i / 2].path;
    write_file(path, "old");
    const struct paused job =
        start_paused(sandboxed_modes[_i % 2],
                     fmt(AWAIT_MASK "echo masked; read -r; " AWAIT_MASK "cat %s", path, path, path),
                     "{'timeout':'30s'}");
    write_file("../outside/staged", SECRET);
    sh(masked[_i / 2].replacement);
    client_type(job.client, job.id, "\n");
    client_await(job.client, job.id, "masked\n");
    replace(path, SECRET " again");
    const struct run ended = resume(job);
    assert_json(ended.result, "{'status':'exited'}");
    ck_assert_str_eq(ended.out, "masked\n");
    assert_contains(sh(fmt("cat %s", path)), SECRET);
}

TEST(a_secret_that_the_host_rewrites_in_place_is_never_seen)
{
    write_file(".env", "old");
    const struct paused job = start_paused(WORKSPACE_WRITE, "cat .env", NULL);
    write_file(".env", SECRET);
    assert_prints(resume(job), "");
}

TEST(a_login_made_during_a_job_is_masked)
{
    const struct paused job =
        start_paused(READ_ONLY, fmt(AWAIT_MASK "ls -A ~", "~/.aws"), "{'timeout':'30s'}");
    write_file("../home/.aws/credentials", SECRET);
    const struct run ended = resume(job);
    assert_ok(ended);
    assert_contains(ended.out, ".aws\n");
    assert_quiet(ended);
}

TEST(a_replaced_carve_out_becomes_read_only_again_and_is_reported)
{
    write_file(".mcp.json", "old");
    const struct paused job = start_paused(
        WORKSPACE_WRITE, "while [ -w .mcp.json ]; do sleep 0.01; done; cat .mcp.json; rm .mcp.json",
        "{'timeout':'30s'}");
    replace(".mcp.json", "new");
    const struct run ended = resume(job);
    assert_exit(ended, 1);
    ck_assert_str_eq(ended.out, "new");
    assert_change(ended, ".mcp.json", "replaced");
    assert_ok(unconfined("rm .mcp.json"));
}

TEST(the_hosts_changes_are_reported_and_left_as_they_are)
{
    sh("mkdir one two .codex; ln -s one .claude");
    const struct paused job = start_paused(WORKSPACE_WRITE, "true", NULL);
    sh("ln -sfn two .claude; rmdir .codex");
    const struct run ended = resume(job);
    assert_ok(ended);
    assert_change(ended, ".claude", "replaced");
    assert_change(ended, ".codex", "removed");
    assert_prints(unconfined("readlink .claude"), "two\n");
}

TEST(an_open_sandboxs_next_command_never_sees_a_replaced_secret)
{
    write_file(".env", "old");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    for (int round = 0; round < 20; round++) {
        replace(".env", SECRET);
        assert_prints(client_run_in(client, sandbox, "cat .env"), "");
    }
}

/* bubblewrap starts after the survey, so its wrapper acts in the middle of the launch. */
static void change_mid_launch(const char *change)
{
    daemon_start(.policy = tuned_policy("'pool_size':0"),
                 .bwrap = write_script("../outside/bwrap",
                                       fmt("if rm %s/armed 2>/dev/null; then (cd %s; %s); fi\n"
                                           "exec '%s' \"$@\"",
                                           fx.outside, fx.workspace, change, fx.bwrap)));
    write_file("../outside/armed", "");
}

static const char *const vanishings[] = {
    "rm -r .env .git .claude .mcp.json node_modules data a ~/.ssh",
    "rm -r a data; touch a data",
    "rm -r .env node_modules; mkdir .env; touch node_modules",
    "rm -r .mcp.json node_modules a; ln -s nowhere .mcp.json; ln -s ../outside node_modules; "
    "ln -s ../outside a",
};

TEST_LOOP(a_path_that_vanishes_mid_launch_does_not_fail_it, 2 * COUNT_OF(vanishings))
{
    sh("mkdir -p .git/hooks real node_modules data/agent-sessions a/b/.git ~/.ssh; "
       "touch .env .mcp.json a/b/.env; ln -s real .claude");
    change_mid_launch(fmt("%s; ls -A >../outside/listing", vanishings[_i / 2]));
    assert_prints(run(sandboxed_modes[_i % 2], "echo ran"), "ran\n");
    ck_assert_str_eq(sh("ls -A | grep -vx .git"), sh("grep -vx .git ../outside/listing"));
    assert_prints(unconfined("ls -A ../outside"), "bwrap\nlisting\n");
    ck_assert(exists(".git") == file_contains("../outside/listing", ".git"));
}

TEST(a_secret_replaced_mid_launch_is_hidden)
{
    write_file(".env", "old");
    change_mid_launch("echo " SECRET " >staged; mv staged .env");
    assert_hidden(WORKSPACE_WRITE, "cat .env", SECRET);
}

TEST(a_repository_removed_mid_launch_is_guarded)
{
    make_repository(".");
    change_mid_launch("rm -rf .git");
    assert_denied(WORKSPACE_WRITE, "mkdir -p .git/hooks");
}

TEST(a_workspace_swapped_for_a_link_mid_launch_opens_nothing_else)
{
    change_mid_launch("cd ..; mv ws old; ln -s home ws");
    const struct run ended = run(WORKSPACE_WRITE, "touch planted ~/planted");
    REQUIRE(ended.error, "wanted a refusal of %s", describe(ended));
    ck_assert(!exists("../outside/armed") && !exists("../home/planted"));
}

TEST(launches_succeed_while_protected_paths_come_and_go)
{
    struct process *churn =
        spawn(.argv = ARGS("bash", "-c",
                           "until [ -e ../outside/stop ]; do mkdir -p a/.git node_modules .claude; "
                           "touch .env a/.env; rm -rf a node_modules .claude .env; done"));
    for (int round = 0; round < 30; round++)
        assert_prints(run(sandboxed_modes[round % 2], "echo ran"), "ran\n");
    write_file("../outside/stop", "");
    assert_ok(process_finish(churn));
    assert_prints(unconfined("ls -A"), "");
}
