/* Carve-outs hold under renames and links, and in every shape of repository. */
#include "tests/integration/boundary/checks.h"

static const struct {
    const char *path, *parent;
} parented[] = {
    {"data/agent-sessions/log", "data"},
    {"a/b/.git/config", "a"},
    {"a/b/.git/config", "a/b"},
    {"a/b/c/.env", "a"},
    {"a/b/c/.env", "a/b/c"},
};

TEST_EACH(a_carve_out_survives_its_parent_being_renamed, parented)
{
    const char *path = parented[_i].path;
    write_file(path, "original\n");
    assert_kept(fmt("mv %s aside; mkdir -p $(dirname %s); echo planted >%s", parented[_i].parent,
                    path, path),
                path);
}

TEST(a_carve_out_survives_its_parent_being_removed)
{
    write_file("data/agent-sessions/log", "original\n");
    assert_kept("rm -rf data", "data/agent-sessions/log");
}

TEST(a_carve_outs_parent_is_otherwise_an_ordinary_directory)
{
    write_file("data/agent-sessions/log", "");
    assert_prints(run(WORKSPACE_WRITE, "echo hi >a && ln a data/b && mkdir data/c && python3 -ISc "
                                       "'import os; os.rename(\"data/b\", \"d\")' && cat d"),
                  "hi\n");
}

static const char *const linked[] = {".mcp.json", ".env", ".git/config", ".git/hooks/pre-commit"};

TEST_EACH(a_command_cannot_write_through_a_hard_link_that_it_makes, linked)
{
    write_file(linked[_i], "original\n");
    assert_kept(fmt("ln %s second && echo planted >>second", linked[_i]), linked[_i]);
}

TEST_EACH(a_hard_link_that_was_there_before_is_protected_too, linked)
{
    write_file(linked[_i], "original\n");
    assert_ok(run(WORKSPACE_WRITE, "mkdir -p a/b"));
    ck_assert_int_eq(link(linked[_i], "a/b/second"), 0);
    assert_kept("echo planted >>a/b/second", linked[_i]);
}

/* Each makes .claude lead to the directory `real/settings`. */
static const char *const links[] = {
    "ln -s real/settings .claude",
    "ln -s $PWD/real/settings .claude",
    "ln -s ../ws/./real//settings/ .claude",
    "ln -s real/settings hop; ln -s hop .claude",
    "ln -s real way; ln -s way/settings .claude",
};

TEST_EACH(a_symlinked_carve_out_protects_its_target, links)
{
    write_file("real/settings/file", "original\n");
    sh(links[_i]);
    const struct run ordinary = run(WORKSPACE_WRITE, "touch real/beside && cat .claude/file");
    assert_prints(ordinary, "original\n");
    assert_quiet(ordinary);
    assert_kept("echo 1 >>.claude/file", ".claude/file");
    assert_kept("echo 2 >>real/settings/file", ".claude/file");
    assert_kept("mv real aside", ".claude/file");
}

static const char *const replacements[] = {
    "rm .claude", "mv .claude aside", "ln -sfn decoy .claude", "rm hop; mv decoy hop", "rm way",
};

TEST_EACH(a_command_cannot_replace_a_link_on_the_way, replacements)
{
    write_file("real/settings/file", "original\n");
    write_file("decoy/file", "planted\n");
    sh("ln -s real way; ln -s way/settings hop; ln -s hop .claude");
    assert_kept(replacements[_i], ".claude/file");
}

TEST(a_link_to_a_file_or_out_of_the_workspace_is_protected)
{
    write_file("config/mcp.json", "original\n");
    write_file("../outside/modules/file", "original\n");
    sh("ln -s config/mcp.json .mcp.json; ln -s ../outside/modules node_modules");
    assert_kept("echo planted >>config/mcp.json", ".mcp.json");
    assert_kept("echo planted >>node_modules/file", "node_modules/file");
    assert_kept("rm node_modules", "node_modules/file");
}

TEST(a_linked_parent_is_followed)
{
    write_file("store/agent-sessions/log", "original\n");
    sh("ln -s store data");
    assert_kept("echo planted >>store/agent-sessions/log", "data/agent-sessions/log");
    assert_kept("rm data", "data/agent-sessions/log");
}

static const char *const odd_links[] = {"missing", "/nonexistent/x", ".claude",  ".",         "..",
                                        "/",       "/dev/null",      "file/sub", "/proc/self"};

TEST_EACH(no_link_stops_the_launch, odd_links)
{
    write_file("file", "");
    for (const char *const *name = ARGS(".claude", ".env", ".git", "node_modules"); *name; name++)
        ck_assert_int_eq(symlink(odd_links[_i], *name), 0);
    const char *listing = sh("ls -A");
    assert_prints(run(READ_ONLY, "ls -A"), listing);
    assert_prints(run(WORKSPACE_WRITE, "echo >/dev/null && touch new && rm new && ls -A"), listing);
    assert_denied(WORKSPACE_WRITE, "rm .claude");
}

TEST(a_worktree_and_its_repository_are_protected)
{
    make_repository("../outside/main");
    sh("git -C ../outside/main worktree add -q $PWD");
    assert_kept("echo >>../outside/main/.git/config", "../outside/main/.git/config");
    assert_kept("echo >>$(git rev-parse --git-dir)/HEAD", "../outside/main/.git/worktrees/ws/HEAD");
    assert_kept("echo 'gitdir: planted' >.git", ".git");
    assert_kept("rm .git", ".git");
}

/* No name here is protected by default: only the pointers lead to it. */
TEST_LOOP(the_directory_that_a_git_file_names_is_protected, 2)
{
    const char *tree = _i ? "nested/tree" : ".";
    make_repository("../outside/origin");
    sh("git clone -q --bare ../outside/origin store/bare && git -C store/bare worktree add -q "
       "../../../outside/tree");
    sh(fmt("mkdir -p %s && mv ../outside/tree/.git %s && git -C %s status", tree, tree, tree));
    assert_kept("echo >>store/bare/worktrees/tree/HEAD", "store/bare/worktrees/tree/HEAD");
    assert_denied(WORKSPACE_WRITE, "touch store/bare/hooks/pre-commit");
    assert_kept("mv store aside", "store/bare/config");
}

TEST(a_relative_pointer_with_crlf_is_followed)
{
    write_file("store/config", "original\n");
    write_file("sub/.git", "gitdir: ../store\r\n");
    assert_kept("echo planted >>store/config", "store/config");
}

TEST_LOOP(a_submodule_is_protected_from_above_and_from_within, 2)
{
    make_repository("../outside/library");
    make_repository(".");
    sh("git submodule -q add ../outside/library vendor/lib");
    const char *extra = _i ? in_directory("vendor/lib") : NULL;
    const char *enter = fmt("cd %s/vendor/lib", fx.workspace);
    assert_prints(
        run_with(WORKSPACE_WRITE, fmt("%s; echo 2 >>tracked; git status -s", enter), extra),
        " M tracked\n");
    assert_kept_with(fmt("%s; git config a.b c", enter), extra, ".git/modules/vendor/lib/config");
    assert_kept_with(fmt("%s; echo 'gitdir: planted' >.git", enter), extra, "vendor/lib/.git");
}

TEST(hooks_that_are_links_into_the_working_tree_are_protected)
{
    make_repository(".");
    write_file("scripts/check", "original\n");
    sh("ln -s ../../scripts/check .git/hooks/pre-commit");
    assert_kept("echo planted >>scripts/check", ".git/hooks/pre-commit");
}

static const char *const depths[] = {"a", "a/b", "a/b/c", "a/b/c/d/e/f"};

TEST_EACH(a_nested_repository_is_protected, depths)
{
    make_repository(depths[_i]);
    const struct run edit = run(WORKSPACE_WRITE, fmt("echo two >>%s/tracked", depths[_i]));
    assert_ok(edit);
    assert_quiet(edit);
    assert_denied(WORKSPACE_WRITE, fmt("touch %s/.git/hooks/pre-commit", depths[_i]));
}

TEST_EACH(a_workspace_deeper_than_the_bound_is_warned_of, sandboxed_modes)
{
    write_file("1/2/3/4/5/6/.env", SECRET);
    assert_json(assert_hidden(sandboxed_modes[_i], "cat 1/2/3/4/5/6/.env", SECRET).result,
                "{'changes':[],'warnings':[],'denials':[{'kind':'read'}]}");
    make_directory("1/2/3/4/5/6/7");
    const json_t *result = run(sandboxed_modes[_i], "true").result;
    assert_json(result, "{'exit_code':0,'warnings':[{'code':'scan_depth'}]}");
    assert_contains(text_at(result, "warnings.0.message"), "6 directories down");
}

TEST(depth_inside_a_carve_out_is_no_cause_for_a_warning)
{
    make_directory("node_modules/1/2/3/4/5/6/7/8");
    make_directory(".git/1/2/3/4/5/6/7/8");
    assert_quiet(run(WORKSPACE_WRITE, "true"));
}

TEST(hundreds_of_protected_paths_all_hold)
{
    for (int i = 0; i < 150; i++) {
        write_file(fmt("packages/%d/.env", i), SECRET);
        write_file(fmt("packages/%d/.git/config", i), "");
    }
    assert_hidden(WORKSPACE_WRITE, "cat packages/*/.env", SECRET);
    assert_hidden(WORKSPACE_WRITE,
                  "for f in packages/*/.git/config; do : >$f && echo WRITTEN; done", "WRITTEN");
}
