/* Undo never takes an object from a repository that stays. */
#include "tests/integration/boundary/checks.h"
#include "tests/integration/undo.h"

#define COMMITS "{'profile':'git-commit'}"

TEST(undoing_git_add_leaves_an_object_that_a_later_commit_shares)
{
    make_repository(".");
    sh("git worktree add -q ../outside/other");
    assert_ok(run_with(WORKSPACE_WRITE, "echo same >a; git add a", COMMITS));
    sh("cd ../outside/other; echo same >b; git add b; git commit -qm later");
    must("undo", "");
    assert_prints(
        unconfined(
            "git fsck --no-dangling && git --no-optional-locks status --short && git show other:b"),
        "same\n");
}

TEST(a_commit_is_undone_and_redone)
{
    make_repository(".");
    const char *check =
        "git fsck --no-dangling && git log --format=%s && git --no-optional-locks status --short";
    assert_ok(run_with(WORKSPACE_WRITE, "echo two >tracked; git commit -qam second", COMMITS));
    must("undo", "");
    assert_prints(unconfined(check), "first\n");
    must("redo", "");
    assert_prints(unconfined(check), "second\nfirst\n");
}

TEST(a_bare_repository_of_any_name_keeps_its_objects)
{
    sh("git init -q --bare store");
    assert_ok(run(WORKSPACE_WRITE, "echo same | git -C store hash-object -w --stdin"));
    sh("cd store; git tag later $(echo same | git hash-object -w --stdin)");
    must("undo", "");
    assert_prints(unconfined("cd store; git fsck --no-dangling && git show later"), "same\n");
}

TEST(only_objects_stay_and_no_command_can_make_a_directory_count_as_a_repository)
{
    sh("mkdir -p src/objects; git init -q --bare store");
    const char *before = snapshot();
    assert_ok(run(WORKSPACE_WRITE,
                  "touch src/{HEAD,refs} src/objects/{a.py,face} store/objects/info/alternates"));
    must("undo", "");
    ck_assert_str_eq(snapshot(), before);
}

TEST(a_repository_outside_that_has_gone_is_not_made_again)
{
    make_repository("main");
    sh("git -C main worktree add -q ../tree");
    const char *cwd = fmt("\"cwd\":%s", quoted(fmt("%s/tree", fx.workspace)));
    assert_ok(run_with(WORKSPACE_WRITE, "rm ../main/.git/logs/HEAD",
                       fmt("{%s,'profile':'git-commit'}", cwd)));
    sh("rm -rf main");
    assert_error(client_call(client_open(), "undo", js("{%s,'force':true}", cwd)),
                 "EXECUTION_ERROR", "could not be restored");
    ck_assert(!exists("main"));
}

TEST(a_new_repository_and_other_objects_directories_go_whole)
{
    const char *before = snapshot();
    assert_ok(run(WORKSPACE_WRITE,
                  "mkdir objects; touch objects/a; git init -q new; cd new;" EMPTY_COMMIT));
    must("undo", "'path':['new/.git/objects']");
    assert_ok(unconfined("git -C new fsck"));
    must("undo", "");
    ck_assert_str_eq(snapshot(), before);
}

/* Each makes a checkout in `main`, and names the workspace and its way to the repository. */
static const char *const outer_repositories[][3] = {
    {"git -C main worktree add -q ../tree", "tree", "../main/.git/"},
    {"mkdir -p main/packages/a", "main/packages/a", "../../.git/"},
};

TEST_EACH(a_repository_outside_the_workspace_is_covered, outer_repositories)
{
    make_repository("main");
    sh(outer_repositories[_i][0]);
    const char *cwd =
        fmt("'cwd':%s", quoted(fmt("%s/%s", fx.workspace, outer_repositories[_i][1])));
    const char *commits = fmt("{%s,'profile':'git-commit'}", cwd);
    const char *log =
        fmt("cd %s; git fsck --no-dangling && git log --format=%%s", outer_repositories[_i][1]);
    const struct run made =
        run_with(WORKSPACE_WRITE, "touch a; git add a; git commit -qm b", commits);
    assert_contains(text_at(made.result, "files.added.0"), outer_repositories[_i][2]);
    assert_json(run_with(WORKSPACE_WRITE, "true", fmt("{%s}", cwd)).result, "{'checkpoint':null}");
    const char *before = snapshot();
    assert_ok(run_with(WORKSPACE_WRITE,
                       "cd $(git rev-parse --git-common-dir); rm -rf objects/* refs/*", commits));
    ck_assert_int_ne(unconfined(log).exit_code, 0);
    daemon_stop();
    daemon_start();
    struct client *client = client_open();
    assert_json(client_call(client, "undo", js("{%s}", tighten(cwd))), "{'result':{'kept':[]}}");
    ck_assert_str_eq(snapshot(), before);
    assert_prints(unconfined(log), "b\nfirst\n");
    assert_json(client_call(client, "undo", js("{%s}", tighten(cwd))), "{'result':{'kept':[]}}");
    assert_prints(unconfined(log), "first\n");
}

TEST(tracked_files_in_an_ignored_directory_are_covered)
{
    make_repository(".");
    sh("echo dist/ >.gitignore; mkdir -p dist/{lib,cache} build/node_modules/x;"
       "echo 1 | tee dist/lib/a.js dist/cache/b build/node_modules/x/c;"
       "git add -f dist/lib/a.js build");
    assert_json(run(WORKSPACE_WRITE, "rm -r dist build").result,
                "{'files':{'unsaved':[{'path':'dist/cache','reason':'ignored'}]}}");
    must("undo", "");
    ck_assert_str_eq(sh("cat dist/lib/a.js build/node_modules/x/c"), "1\n1\n");
}

TEST(a_refreshed_index_is_no_conflict_and_a_staged_change_is)
{
    make_repository(".");
    assert_ok(run_with(WORKSPACE_WRITE, "echo two >tracked; git commit -qam second", COMMITS));
    const char *index = sh("cksum .git/index");
    sh("touch -t 200001010000 tracked; git status");
    ck_assert_str_ne(sh("cksum .git/index"), index);
    must("undo", "");
    sh("touch mine; git add mine");
    assert_error(ask("redo", ""), "EXECUTION_ERROR", ".git/index");
}
