/* A command leaves no settings behind that an agent or a version control system would obey. */
#include "tests/integration/boundary/checks.h"

#include "src/base/path.h"

static const struct {
    const char *name, *file;
    const char *home; /* where the agent keeps its own files, for a settings directory */
} settings[] = {
    {".claude", ".claude/settings.json", ".claude"},
    {".codex", ".codex/config.toml", ".codex"},
    {".agents", ".agents/skills/a", ".codex"},
    {".gemini", ".gemini/settings.json", ".gemini"},
    {".cursor", ".cursor/hooks.json", ".cursor"},
    {".opencode", ".opencode/plugins/a.js", ".config/opencode"},
    {".mcp.json", ".mcp.json", NULL},
    {"opencode.json", "opencode.json", NULL},
    {"opencode.jsonc", "opencode.jsonc", NULL},
    {".hg/hgrc", ".hg/hgrc", NULL},
    {".jj/repo/config.toml", ".jj/repo/config.toml", NULL},
};
#define DIRECTORIES 6

static const char *planting(const char *file)
{
    return fmt("mkdir -p $(dirname %s) && echo planted >>%s", file, file);
}

static const char *moved_to(struct run ended)
{
    return text_at(find_match(at(ended.result, "changes"), js("{'change':'evicted'}")), "moved_to");
}

TEST_EACH(a_setting_that_a_command_makes_is_moved_out_of_the_workspace, settings)
{
    make_repository(".");
    const struct run ended = run(WORKSPACE_WRITE, planting(settings[_i].file));
    assert_ok(ended);
    assert_change(ended, settings[_i].name, "evicted");
    ck_assert(!exists(settings[_i].name) && path_below(moved_to(ended), fx.state));
    assert_ok(program("grep", "-Rq", "planted", moved_to(ended)));
    assert_prints(unconfined("git status --porcelain --ignored"), "");
}

TEST_EACH(a_setting_that_exists_is_read_only, settings)
{
    write_file(settings[_i].file, "original\n");
    assert_quiet(assert_kept(planting(settings[_i].file), settings[_i].file));
}

TEST_EACH(the_policy_or_a_grant_lifts_each, settings)
{
    const char *name = settings[_i].name;
    make_directory(fmt("../home/%s", settings[_i].home ? settings[_i].home : ""));
    assert_ok(run_with(WORKSPACE_WRITE, planting(settings[_i].file),
                       fmt("{'allow_write':['%s']}", name)));
    daemon_reload(fmt("{'version':1,'carve_outs':{'lift':['%s']}}", name));
    assert_ok(run(WORKSPACE_WRITE, planting(settings[_i].file)));
    ck_assert_str_eq(read_file(settings[_i].file), "planted\nplanted\n");
}

TEST_LOOP(the_directory_of_an_agent_that_the_user_has_cannot_be_made, DIRECTORIES)
{
    make_repository(".");
    make_directory(fmt("../home/%s", settings[_i].home));
    const char *before = sh("ls -A");
    const struct paused job = start_paused(WORKSPACE_WRITE, planting(settings[_i].file), NULL);
    assert_prints(unconfined("git status --porcelain -uall"), "");
    const struct run ended = resume(job);
    assert_exit(ended, 1);
    assert_quiet(ended);
    assert_prints(unconfined("ls -A"), before);
    assert_ok(unconfined(planting(settings[_i].file)));
}

TEST_LOOP(what_the_agent_writes_there_during_a_job_is_left_alone, DIRECTORIES)
{
    make_directory(fmt("../home/%s", settings[_i].home));
    const struct paused job = start_paused(WORKSPACE_WRITE, planting(settings[_i].file), NULL);
    write_file(settings[_i].file, "own\n");
    assert_exit(resume(job), 1);
    ck_assert_str_eq(read_file(settings[_i].file), "own\n");
}

TEST(git_can_clean_and_stash_around_a_placeholder)
{
    make_repository(".");
    sh("mkdir ~/.claude; touch junk");
    assert_quiet(run(WORKSPACE_WRITE, "git clean -fd"));
    assert_ok(run(WORKSPACE_WRITE, "touch junk; git clean -fd && ! test -e junk"));
    assert_prints(run_with(WORKSPACE_WRITE, "touch junk; git stash -qu && git status -s",
                           "{'profile':'git-commit'}"),
                  "");
}

TEST(renaming_the_project_during_a_job_keeps_no_setting)
{
    const struct paused job = start_paused(WORKSPACE_WRITE, planting(".mcp.json"), NULL);
    sh("cd ..; mv ws new");
    assert_ok(resume(job));
    ck_assert(!exists(fmt("%s/new/.mcp.json", fx.root)));
}

TEST(a_link_that_one_job_plants_does_not_free_the_name_for_another)
{
    const struct paused first = start_paused(WORKSPACE_WRITE, "true", NULL);
    sh("mkdir y; ln -s y .hg");
    const struct paused second = start_paused(WORKSPACE_WRITE, planting(".hg/hgrc"), NULL);
    assert_change(resume(first), ".hg", "evicted");
    assert_change(resume(second), ".hg/hgrc", "evicted");
}

TEST(an_agent_whose_home_was_moved_counts)
{
    daemon_start(.env = ARGS(fmt("CLAUDE_CONFIG_DIR=%s", fx.outside)));
    assert_denied(WORKSPACE_WRITE, planting(".claude/settings.json"));
}

static const char *const tricks[] = {
    "echo planted >a; ln -s a .mcp.json",          "echo planted >.mcp.json; kill -KILL $$",
    "echo planted >.mcp.json; chmod 500 .",        "mkdir .mcp.json; chmod 0 .mcp.json",
    "(sleep .02; echo planted >.mcp.json) & exit",
};

TEST_EACH(no_way_of_making_one_keeps_it, tricks)
{
    make_repository(".");
    ck_assert_ptr_nonnull(run(WORKSPACE_WRITE, tricks[_i]).result);
    ck_assert(!exists(".mcp.json"));
    sh("chmod 700 .");
    unconfined(tricks[_i]);
    WAIT_FOR(exists(".mcp.json"));
}

TEST(a_pointer_in_the_place_of_jjs_repository_is_neither_planted_nor_changed)
{
    assert_change(run(WORKSPACE_WRITE, "mkdir .jj; echo ../mine >.jj/repo"), ".jj/repo", "evicted");
    write_file(".jj/repo", "../../main/.jj/repo");
    assert_quiet(assert_kept("echo ../mine >.jj/repo", ".jj/repo"));
}

TEST(a_read_only_workspace_runs_commands_and_keeps_nothing_of_theirs)
{
    sh("mkdir ~/.claude; chmod 555 .");
    assert_ok(run(WORKSPACE_WRITE, "true"));
    run(WORKSPACE_WRITE, "chmod 755 .; mkdir -p .git/hooks .claude/hooks");
    ck_assert(!exists(".git") && !exists(".claude"));
}

TEST(two_jobs_cannot_hand_a_setting_from_one_to_the_other)
{
    const struct paused first = start_paused(WORKSPACE_WRITE, "rm .mcp.json", NULL);
    write_file(".mcp.json", "as the first would make it");
    const struct paused second = start_paused(WORKSPACE_WRITE, planting(".mcp.json"), NULL);
    resume(first);
    const struct run ended = resume(second);
    assert_ok(ended);
    assert_change(ended, ".mcp.json", "evicted");
    ck_assert(!exists(".mcp.json"));
}

TEST(a_setting_that_the_user_makes_between_jobs_stays)
{
    make_repository(".");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    assert_change(client_run_in(client, sandbox, planting(".mcp.json")), ".mcp.json", "evicted");
    assert_quiet(client_run_in(client, sandbox, "true"));
    write_file(".mcp.json", "own");
    assert_quiet(client_run_in(client, sandbox, "true"));
    assert_quiet(run(WORKSPACE_WRITE, "true"));
    ck_assert_str_eq(read_file(".mcp.json"), "own");
}

TEST(a_granted_directory_keeps_no_settings_either)
{
    write_file("../outside/.claude/settings.json", "original\n");
    const char *grant = "{'allow_write':['../outside']}";
    assert_ok(run_with(WORKSPACE_WRITE, planting("../outside/.mcp.json"), grant));
    ck_assert(!exists("../outside/.mcp.json"));
    assert_kept_with(planting("../outside/.claude/settings.json"), grant,
                     "../outside/.claude/settings.json");
}

TEST(on_another_file_system_it_is_moved_where_git_ignores_it)
{
    char state[] = "/dev/shm/sbx-test.XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(state));
    make_repository(".");
    daemon_start(.env = ARGS(fmt("XDG_STATE_HOME=%s", state)));
    const struct run ended = run(WORKSPACE_WRITE, planting(".mcp.json"));
    daemon_stop();
    sh(fmt("rm -r %s", state));
    ck_assert(!exists(".mcp.json") && file_contains(moved_to(ended), "planted"));
    assert_prints(unconfined("git status --porcelain"), "");
}

/* As husky sets it up: the directory ignores itself, so no diff shows an edit. */
static void install_hooks(void)
{
    make_repository(".");
    write_script(".husky/_/pre-commit", "true");
    write_file(".husky/_/.gitignore", "*");
    sh("git config core.hooksPath .husky/_");
}

TEST(the_directory_that_core_hookspath_names_is_read_only)
{
    assert_ok(run(WORKSPACE_WRITE, "true"));
    install_hooks();
    assert_ok(
        run_with(WORKSPACE_WRITE, "touch .husky/other; " EMPTY_COMMIT, "{'profile':'git-commit'}"));
    assert_kept_with("echo >>.husky/_/pre-commit", "{'profile':'git-commit'}",
                     ".husky/_/pre-commit");
    assert_denied(WORKSPACE_WRITE, "touch .husky/_/post-checkout");
    assert_denied(WORKSPACE_WRITE, "mv .husky aside");
    assert_change(run(WORKSPACE_WRITE, planting(".husky/_/pre-commit")), ".husky/_", "evicted");
}

static const char *const lifts[] = {"'carve_outs':{'lift':['core.hooksPath','.hg']}",
                                    "'writable_roots':['.husky/_','.hg/hgrc']"};

TEST_EACH(the_policy_lifts_the_hooks_and_a_whole_tool, lifts)
{
    install_hooks();
    write_file(".hg/hgrc", "");
    daemon_start(.policy = fmt("{'version':1,%s}", lifts[_i]));
    assert_ok(run(WORKSPACE_WRITE, "echo >>.husky/_/pre-commit && echo >>.hg/hgrc"));
}

TEST(mercurial_still_commits)
{
    sh("hg init; echo '[ui]' >.hg/hgrc; echo a >a");
    assert_quiet(run(WORKSPACE_WRITE, "hg commit -qAm one -u test"));
    assert_prints(unconfined("hg log -T '{desc}'"), "one");
    assert_kept("echo '[hooks]' >>.hg/hgrc", ".hg/hgrc");
}
