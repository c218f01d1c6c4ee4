/* Protected names that do not exist yet: the .git placeholder, eviction, and the result's
 * `changes`. */
#include "tests/integration/boundary/checks.h"

#include "src/os/file.h"

static const char *const plantings[] = {
    "git init -q",
    "mkdir -p .git/hooks",
    "echo 'gitdir: elsewhere' >.git",
    "rmdir .git; mkdir .git",
    "mv .git aside; ln -sT elsewhere .git",
    "mkdir -p staged/hooks; mv -T staged .git",
};

TEST_EACH(a_repository_cannot_be_planted_at_the_top, plantings)
{
    const struct run confined = run(WORKSPACE_WRITE, plantings[_i]);
    REQUIRE(confined.exit_code > 0 && confined.exit_code != 127, "%s", describe(confined));
    ck_assert(!exists(".git"));
    assert_quiet(confined);
    assert_ok(unconfined(plantings[_i]));
    ck_assert(exists(".git"));
}

TEST(the_placeholder_is_an_empty_directory_that_lasts_only_while_a_command_runs)
{
    for (int round = 0; round < 3; round++) {
        const struct paused job = start_paused(WORKSPACE_WRITE, "ls -A . .git", NULL);
        assert_prints(unconfined("find . -mindepth 1"), "./.git\n");
        assert_prints(resume(job), ".:\n.git\n\n.git:\n");
        assert_prints(unconfined("ls -A"), "");
    }
}

TEST(read_only_needs_no_placeholder)
{
    const struct paused job = start_paused(READ_ONLY, "ls -A", NULL);
    ck_assert(!exists(".git"));
    assert_prints(resume(job), "");
}

TEST_LOOP(overlapping_jobs_share_the_placeholder, 2)
{
    struct paused jobs[2];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = start_paused(WORKSPACE_WRITE, "mkdir -p .git/hooks", NULL);
    assert_exit(resume(jobs[_i]), 1);
    ck_assert(file_is_empty_directory(".git"));
    assert_exit(resume(jobs[1 - _i]), 1);
    ck_assert(!exists(".git"));
}

TEST(a_burst_of_jobs_never_finds_the_placeholder_missing)
{
    struct client *client = client_open();
    int ids[40];
    for (size_t i = 0; i < COUNT_OF(ids) + 3; i++) {
        if (i < COUNT_OF(ids))
            ids[i] = client_exec(client, WORKSPACE_WRITE, "mkdir -p .git/hooks", NULL);
        if (i >= 3)
            assert_exit(client_finish(client, ids[i - 3]), 1);
    }
    ck_assert(!exists(".git"));
}

TEST(the_placeholder_goes_however_the_job_ends)
{
    struct paused job = start_paused(WORKSPACE_WRITE, ":", NULL);
    client_act(job.client, "cancel", job.id, NULL);
    client_finish(job.client, job.id);
    ck_assert(!exists(".git"));

    client_close(start_paused(WORKSPACE_WRITE, "sleep 600", NULL).client);
    WAIT_FOR(!exists(".git"));

    start_paused(WORKSPACE_WRITE, ":", NULL);
    daemon_stop();
    ck_assert(!exists(".git"));
}

TEST(the_next_daemon_clears_the_placeholder_after_a_crash)
{
    start_paused(WORKSPACE_WRITE, ":", NULL);
    daemon_end(SIGKILL);
    ck_assert(exists(".git"));
    daemon_start();
    WAIT_FOR(!exists(".git"));
}

TEST(a_placeholder_that_someone_has_filled_stays)
{
    const struct paused job = start_paused(WORKSPACE_WRITE, "touch .git/planted", NULL);
    make_repository(".");
    assert_exit(resume(job), 1);
    assert_prints(run(WORKSPACE_WRITE, "git log --format=%s"), "first\n");
    assert_denied(WORKSPACE_WRITE, "touch .git/planted");
}

TEST(an_empty_directory_of_the_users_own_stays)
{
    make_directory(".git");
    assert_exit(run(WORKSPACE_WRITE, "touch .git/planted"), 1);
    ck_assert(file_is_empty_directory(".git"));
}

TEST(the_placeholder_does_not_change_which_repository_git_finds)
{
    make_repository(".");
    write_file("package/new", "");
    const char *ask = "git rev-parse --show-toplevel; git status -s -uall";
    const char *before = sh(fmt("cd package; %s", ask));
    const struct paused job = start_paused(WORKSPACE_WRITE, ask, in_directory("package"));
    ck_assert(exists("package/.git"));
    ck_assert_str_eq(sh(fmt("cd package; %s", ask)), before);
    assert_prints(resume(job), before);
}

TEST(a_granted_repository_can_be_made)
{
    assert_ok(run_with(WORKSPACE_WRITE, "git init -q", "{'allow_write':['.git']}"));
    ck_assert(exists(".git/HEAD"));
}

TEST_EACH(a_git_workspace_looks_the_same_before_during_and_after, sandboxed_modes)
{
    make_repository(".");
    sh("mkdir data; touch data/x new; echo A=1 >.env; ln -s missing .claude; echo 2 >>tracked");
    const char *look = "ls -A . data; git status --porcelain --ignored -uall";
    const char *before = sh(look);
    const struct paused job = start_paused(sandboxed_modes[_i], look, NULL);
    ck_assert_str_eq(sh(look), before);
    const struct run during = resume(job);
    assert_prints(during, before);
    assert_quiet(during);
    ck_assert_str_eq(sh(look), before);
}

static const struct {
    const char *path, *file;
} newcomers[] = {
    {".env", ".env"},
    {".env.local", ".env.local"},
    {".next", ".next/a"},
    {"node_modules", "node_modules/a"},
    {"data/agent-sessions", "data/agent-sessions/a"},
    {"a/b/c/.env", "a/b/c/.env"},
    {"a/.git", "a/.git/config"},
};

TEST_EACH(a_protected_name_that_appears_is_listed_and_then_protected, newcomers)
{
    const char *file = newcomers[_i].file;
    const char *command = fmt("mkdir -p $(dirname %s) && echo more >>%s", file, file);
    const struct run first = run(WORKSPACE_WRITE, command);
    assert_ok(first);
    assert_change(first, newcomers[_i].path, "appeared");
    ck_assert_uint_eq(json_array_size(at(first.result, "changes")), 1);
    assert_quiet(assert_kept(command, file));
}

TEST(a_name_is_listed_however_it_arrives)
{
    const struct run ended = run(WORKSPACE_WRITE, "mkdir -p /tmp/a/b; touch /tmp/a/b/.env; "
                                                  "mv /tmp/a .; ln -s missing .claude; "
                                                  "mkdir x; mv x .codex; kill -KILL $$");
    assert_change(ended, "a/b/.env", "appeared");
    assert_change(ended, ".claude", "evicted");
    assert_change(ended, ".codex", "evicted");
}

TEST(a_name_is_listed_in_an_open_sandbox_too)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    assert_change(client_run_in(client, sandbox, "echo 1 >.env"), ".env", "appeared");
    assert_exit(client_run_in(client, sandbox, "echo 2 >.env"), 1);
}

TEST(ordinary_files_are_not_listed)
{
    assert_quiet(run(WORKSPACE_WRITE, "mkdir data; touch a .env.example .env; rm .env"));
}

TEST(a_long_list_is_cut_and_says_so)
{
    const struct run ended = run(WORKSPACE_WRITE, "touch .env.{1..70}");
    ck_assert_uint_eq(json_array_size(at(ended.result, "changes")), 64);
    assert_has_item(at(ended.result, "warnings"), "{'code':'truncated'}");
}

static const struct {
    const char *setup, *planting, *path, *evicted;
} dangling[] = {
    {"ln -s target .mcp.json", "echo planted >.mcp.json", ".mcp.json", "target"},
    {"ln -s $PWD/target .env", "echo planted >target", ".env", "target"},
    {"ln -s a/b .claude", "mkdir -p a/b; echo planted >a/b/f", ".claude/f", "a/b"},
    {"ln -s a/b .claude", "mkdir -p c/b; echo planted >c/b/f; ln -s c a", ".claude/f", "a"},
    {"echo 'gitdir: store' >.git", "mkdir store; echo planted >store/f", "store/f", "store"},
};

TEST_EACH(the_target_of_a_dangling_link_is_moved_aside, dangling)
{
    sh(dangling[_i].setup);
    const struct run ended = run(WORKSPACE_WRITE, dangling[_i].planting);
    assert_ok(ended);
    ck_assert(!file_contains(dangling[_i].path, "planted"));
    assert_change(ended, dangling[_i].evicted, "evicted");
    const json_t *change = find_match(at(ended.result, "changes"), js("{'change':'evicted'}"));
    assert_ok(program("grep", "-Rq", "planted", text_at(change, "moved_to")));

    sh(dangling[_i].planting);
    ck_assert(file_contains(dangling[_i].path, "planted"));
}

TEST(closing_its_directory_does_not_keep_a_planted_target)
{
    sh("ln -s a/b .mcp.json");
    const struct run ended =
        run(WORKSPACE_WRITE, "mkdir a; echo planted >a/b; chmod 0 a; chmod 500 .");
    assert_change(ended, "a/b", "evicted");
    sh("chmod 700 . a");
    ck_assert(!exists("a/b"));
}
