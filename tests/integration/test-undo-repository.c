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
